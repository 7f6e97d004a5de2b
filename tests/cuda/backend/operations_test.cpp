// Generated PTX, run by the stand-in driver, against the interpreter and the C library.

#include "tests/support/operations.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "driver/kernel.h"
#include "graph/ops/call.h"
#include "tests/support/dice.h"
#include "tests/support/tensors.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

using namespace tir;

std::vector<Tensor> run_on_gpu(const Function& program, const std::vector<Tensor>& inputs,
                               const std::string& target = "cuda:sm_80") {
  VirtualMachine machine(driver::compile_programs({program}, {.target = target}));
  const std::span<const Tensor> outputs = machine.run_positional(inputs);
  return {outputs.begin(), outputs.end()};
}

/// The outputs of a program of fixed shapes.
std::vector<Tensor> run_in_interpreter(const Function& program, std::vector<Tensor> arguments) {
  const auto inputs = std::ssize(arguments);
  for (const Buffer& output : std::span(program.parameters).subspan(inputs))
    arguments.push_back(Tensor::zeros(output->dtype, *graph::static_shape(output->shape)));
  EXPECT_EQ(interpret(program, arguments), 0);
  return {arguments.begin() + inputs, arguments.end()};
}

void expect_as_interpreted(const std::string& text, const std::string& target = "cuda:sm_80") {
  const Function program = parse_function(text);
  std::vector<Tensor> inputs = random_arguments(program, {}, 0);
  inputs.resize(inputs.size() - graph::count_outputs(program));
  const std::vector<Tensor> expected = run_in_interpreter(program, inputs);
  const std::vector<Tensor> actual = run_on_gpu(program, inputs, target);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i])) << i << text;
}

class GpuOperations : public testing::TestWithParam<DType> {};

TEST_P(GpuOperations, AgreeWithTheInterpreter) {
  const DType dtype = GetParam();
  const Buffer a("A", dtype, {kEdgePairs});
  const Buffer b("B", dtype, {kEdgePairs});
  const bool is_short_float = dtype == DType::F16 || dtype == DType::BF16;
  Function program{"main", {a, b}};
  std::vector<Expr> operations;
  for (const int lanes : {1, 16 / static_cast<int>(runtime::size_of(dtype))}) {
    const Var thread("thread");
    const Expr index = lanes == 1 ? Expr(thread) : ramp(thread * lanes, 1, lanes);
    std::vector<Stmt> stores;
    for (const Expr& operation : operations_on(a({index}), b({index}))) {
      // The math functions are long, and the same for every lane and for all floats up to f32. One will do.
      const bool is_repeat =
          (lanes > 1 || is_short_float) && operation.op() > Op::Log && operation.op() <= Op::Atanh;
      if (is_repeat || (lanes > 1 && operation.is(Op::IfElse))) continue;
      const Buffer output =
          program.parameters.emplace_back(fmt::format("Y{}", operations.size()), operation.dtype(), a->shape);
      stores.emplace_back(Store{output, {index}, operation});
      operations.push_back(operation);
    }
    const Stmt threads = For{thread, kEdgePairs / lanes, sequence(stores), LoopKind::Bound, "threadIdx.x"};
    program.body = sequence({program.body, threads});
  }
  const std::vector<Tensor> inputs = edge_pairs(dtype);
  const std::vector<Tensor> expected = run_in_interpreter(program, inputs);
  // sm_75 lacks some instructions on f32.
  for (const std::string target : {"cuda:sm_80", "cuda:sm_75"}) {
    const std::vector<Tensor> actual = run_on_gpu(program, inputs, target);
    for (size_t i = 0; i < operations.size(); ++i) {
      for (int64_t at = 0; at < kEdgePairs; ++at) {
        const testing::AssertionResult result = agrees(operations[i], actual[i], expected[i], at, 4e-15);
        if (result) continue;
        ADD_FAILURE() << fmt::format("on {}, {} of {} and {} is {}", target, to_string(operations[i]),
                                     inputs[0].number_at(at), inputs[1].number_at(at), result.message());
        break;
      }
    }
    if (dtype != DType::F32) break;
  }
}

TEST_P(GpuOperations, ShuffleAndReduceLanes) {
  expect_as_interpreted(fmt::format(
      R"(func main(A: {0}[256], Swapped: {0}[64], Least: {0}[64]) {{
        for y in 4 bound threadIdx.y, x in 16 bound threadIdx.x {{
          let other = shuffle_xor(A[y * 16 + x], i64(19))
          Swapped[y * 16 + x] = other
          Least[y * 16 + x] = reduce_min(A[ramp(y * 64 + x * 4, 1, 4)])
        }}
      }})",
      runtime::name_of(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(DTypes, GpuOperations, testing::ValuesIn(kDTypes),
                         testing::PrintToStringParamName());

TEST(GpuInstructions, MultiplyFragments) {
  for (const auto& [dtype, lanes, target] :
       {std::tuple("f16", 8, "cuda:sm_80"), std::tuple("bf16", 8, "cuda:sm_80"),
        std::tuple("f16", 4, "cuda:sm_75"), std::tuple("f32", 4, "cuda:sm_90")}) {
    // Values that f16 holds are the same in tf32.
    expect_as_interpreted(fmt::format(
                              R"(func main(A: f16[256], B: f16[128], C: f32[128], D: f32[128]) {{
          for t in 32 bound threadIdx.x {{
            let d = mma({0}(A[ramp(t * {1}, 1, {1})]), {0}(B[ramp(t * {2}, 1, {2})]), C[ramp(t * 4, 1, 4)])
            D[ramp(t * 4, 1, 4)] = d
          }}
        }})",
                              dtype, lanes, lanes / 2),
                          target);
  }
}

TEST(GpuInstructions, TakeDotProductsOfBytes) {
  const std::string text = R"(func main(S: i8[128], U: u8[128], C: i32[32], Y: i32[96]) {
    for t in 32 bound threadIdx.x {
      Y[t] = C[t] + reduce_add(i32(S[ramp(t * 4, 1, 4)]) * i32(U[ramp(t * 4, 1, 4)]))
      Y[t + 32] = reduce_add(i32(U[ramp(t * 4, 1, 4)]) * i32(S[ramp(0, 1, 4)])) + C[t]
      Y[t + 64] = reduce_add(i32(S[ramp(t * 4, 1, 4)]) * i32(S[ramp(4, 1, 4)]))
    }
  })";
  expect_as_interpreted(text);
  const std::string code =
      driver::compile_programs({parse_function(text)}, {.target = "cuda:sm_75"}).program().machine_code;
  for (const char* form : {"dp4a.s32.u32", "dp4a.u32.s32", "dp4a.s32.s32"})
    EXPECT_NE(code.find(form), std::string::npos) << form;
}

TEST(GpuIndices, KeepTheirValuesOnBothSidesOf32Bits) {
  expect_as_interpreted(R"(func main(Y: i64[2, 3, 5, 32, 6]) {
    for z in 2 bound blockIdx.z, y in 3 bound blockIdx.y, x in 5 bound blockIdx.x, t in 32 bound threadIdx.x {
      Y[z, y, x, t, 0] = t * 69273666 + z
      Y[z, y, x, t, 1] = t * 69273666 + y
      Y[z, y, x, t, 2] = (t * 0x40000001 + x) // 1000003 + y
      Y[z, y, x, t, 3] = (t * 0x40000001 + x) % 77 * 5 - z
      Y[z, y, x, t, 4] = (t - 9 - x) // (y + 2) + (t - 20) % (x + 1)
      Y[z, y, x, t, 5] = min(t * 0x20000000 - 7, 40 + x) - max(y - t, -6)
    }
  })");
}

TEST(GpuIndices, CoverMoreBlocksThanAGridHasAlongY) {
  const Function program = parse_function(R"(func main<n>(X: u8[n], Y: i64[n, 2]) {
    for y in n bound blockIdx.y, x in 2 bound blockIdx.x { Y[y, x] = y * 2 + x }
  })");
  const Tensor result = run_on_gpu(program, {Tensor::zeros(DType::U8, {65540})})[0];
  for (int64_t at = 0; at < result.size(); ++at) ASSERT_EQ(result.integer_at(at), at);
}

TEST(GpuIndices, ReachPastFourGigabytes) {
  // Only the pages that are touched take memory. The offsets are too wide by the kernel's constants, and then
  // by its size.
  for (const char* rows : {"5", "n"}) {
    const Function program = parse_function(fmt::format(
        R"(func main<n>(X: i32[n, 8], Y: i32[n, 8]) {{
          temp Far: u8[{0}, 0x40000000]
          for b in {0} bound blockIdx.x, t in 8 bound threadIdx.x {{ if b < n {{ Far[b, t * 0x2000000] = u8(X[b, t]) }} }}
          for b in n bound blockIdx.x, t in 8 bound threadIdx.x {{ Y[b, t] = i32(Far[b, t * 0x2000000]) }}
        }})",
        rows));
    const Tensor x = Tensor::empty(DType::I32, {5, 8});
    std::iota(x.values<int32_t>().begin(), x.values<int32_t>().end(), 1);
    EXPECT_TRUE(is_close(run_on_gpu(program, {x})[0], x)) << rows;
  }
}

TEST(GpuMemory, IsReadAgainAfterABarrier) {
  expect_as_interpreted(R"(func main(X: f32[64], Y: f32[64], Z: f32[64]) {
    for t in 64 bound threadIdx.x {
      Y[t] = X[t]
      barrier
      Y[63 - t] = Y[63 - t] * 2
      barrier
      Z[t] = Y[t]
    }
  })");
}

/// Arguments of all magnitudes, and dense around those where methods change or digits cancel.
std::vector<double> math_arguments(int64_t count) {
  std::mt19937_64 generator(1);
  const auto uniform = [&](double limit) {
    return (static_cast<double>(generator() >> 11) * 0x1p-52 - 1) * limit;
  };
  // The f64 that is nearest to a multiple of pi/2.
  std::vector<double> values{0x1.6ac5b262ca1ffp+849, -0x1.6ac5b262ca1ffp+849, 709.7, -745.0, 710.4, 5e-324};
  while (std::ssize(values) < count) {
    values.insert(values.end(), {std::bit_cast<double>(generator()), uniform(1), uniform(7), uniform(720),
                                 1 + std::ldexp(uniform(1), -static_cast<int>(generator() % 50)),
                                 std::round(uniform(1e9)) * M_PI_2, uniform(1e12)});
  }
  values.resize(count);
  return values;
}

using Exact = long double (*)(long double, long double);

template <long double (*function)(long double)>
long double of_first(long double x, long double) {
  return function(x);
}

/// INGOT_MATH_BLOCKS sets how many arguments are tried, in blocks of 256.
TEST(GpuMath, IsAsCloseAsItClaims) {
  const std::pair<const char*, Exact> functions[] = {{"exp(x)", of_first<expl>},
                                                     {"log(x)", of_first<logl>},
                                                     {"tanh(x)", of_first<tanhl>},
                                                     {"erf(x)", of_first<erfl>},
                                                     {"sin(x)", of_first<sinl>},
                                                     {"cos(x)", of_first<cosl>},
                                                     {"tan(x)", of_first<tanl>},
                                                     {"asin(x)", of_first<asinl>},
                                                     {"acos(x)", of_first<acosl>},
                                                     {"atan(x)", of_first<atanl>},
                                                     {"sinh(x)", of_first<sinhl>},
                                                     {"cosh(x)", of_first<coshl>},
                                                     {"asinh(x)", of_first<asinhl>},
                                                     {"acosh(x)", of_first<acoshl>},
                                                     {"atanh(x)", of_first<atanhl>},
                                                     {"pow(x, y)", powl},
                                                     {"rem(x, y)", fmodl}};
  const int64_t blocks = setting("INGOT_MATH_BLOCKS", 8);
  const std::vector<double> x = math_arguments(blocks * 256);
  // Half of the powers come out large or small, but in range.
  std::vector<double> y(x.rbegin(), x.rend());
  for (size_t i = 0; i < y.size(); i += 2)
    y[i] = static_cast<double>(i % 1400) / std::log(std::abs(x[i])) - 700 / std::log(std::abs(x[i]));

  std::string stores;
  for (size_t i = 0; i < std::size(functions); ++i)
    stores += fmt::format("Z[{}, b, t] = {}\n", i, functions[i].first);
  const Function program = parse_function(fmt::format(
      R"(func main<n>(X: f64[n, 256], Y: f64[n, 256], Z: f64[{}, n, 256]) {{
        for b in n bound blockIdx.x, t in 256 bound threadIdx.x {{ let x = X[b, t]; let y = Y[b, t]; {} }}
      }})",
      std::size(functions), stores));
  const Tensor results =
      run_on_gpu(program, {Tensor::from({blocks, 256}, x), Tensor::from({blocks, 256}, y)})[0];
  const double* result = results.values<const double>().data();
  for (const auto& [formula, exact] : functions) {
    for (size_t i = 0; i < x.size(); ++i, ++result) {
      const auto want = static_cast<double>(exact(x[i], y[i]));
      const double slack = exact == fmodl ? 0 : 4e-15 * std::abs(want) + 1e-323;
      if (std::isnan(want) ? std::isnan(*result)
                           : *result == want || (std::isfinite(want) && std::abs(*result - want) <= slack))
        continue;
      FAIL() << fmt::format("{} at x = {}, y = {} is {}, not {}", formula, x[i], y[i], *result, want);
    }
  }
}

}  // namespace
}  // namespace ingot::test
