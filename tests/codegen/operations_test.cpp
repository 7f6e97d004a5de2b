// Every scalar operation on every dtype, compiled as scalars and as vectors, at the edges of its domain.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "driver/kernel.h"
#include "tests/support/dice.h"
#include "tests/support/machine.h"
#include "tir/interpreter/interpreter.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot::runtime {
void PrintTo(DType dtype, std::ostream* stream) { *stream << name_of(dtype); }
}  // namespace ingot::runtime

namespace ingot::test {
namespace {

using namespace tir;

constexpr DType kDTypes[] = {DType::Bool, DType::I8,  DType::I16, DType::I32, DType::I64,
                             DType::U8,   DType::U16, DType::U32, DType::U64, DType::F16,
                             DType::BF16, DType::F32, DType::F64};
constexpr int kLanes = 8;
constexpr int64_t kEdges = 24;

std::vector<Expr> edge_values(DType dtype) {
  std::vector<Expr> values{lowest(dtype), highest(dtype)};
  if (runtime::is_float(dtype)) {
    // The last lies just past halfway between two f16 values, by less than an f32 can tell.
    for (const double value : {0.0,         -0.0,
                               1.0,         -1.0,
                               0.5,         2.5,
                               -3.5,        3.0,
                               0.3,         -200.0,
                               255.9,       65504.0,
                               0x1p31,      -0x1p31,
                               0x1p63,      0x1p64,
                               3e38,        1e300,
                               6e-8,        1e-40,
                               double{NAN}, 1 + 0x1p-11 + 0x1p-40}) {
      values.push_back(constant(dtype, value));
    }
    return values;
  }
  values.push_back(integer_constant(dtype, lowest(dtype).integer() + 1));
  // The last two do the same for bf16.
  for (const int64_t value : std::initializer_list<int64_t>{0,
                                                            1,
                                                            -1,
                                                            2,
                                                            -2,
                                                            3,
                                                            -5,
                                                            7,
                                                            8,
                                                            15,
                                                            16,
                                                            31,
                                                            32,
                                                            63,
                                                            64,
                                                            100,
                                                            -129,
                                                            65520,
                                                            0x123456789abcdef,
                                                            0x40400001,
                                                            -0x4040000001}) {
    values.push_back(integer_constant(dtype, value));
  }
  return values;
}

/// All that the dtype of `a` and `b` accepts.
std::vector<Expr> operations_on(const Expr& a, const Expr& b) {
  const DType dtype = a.dtype();
  std::vector<Expr> results{select(a < b, a, like(a, 1)), if_else(a <= b, b, a)};
  const auto attempt = [&](const std::function<Expr()>& build) {
    try {
      results.push_back(build());
    } catch (const Error&) {  // The dtype has no such operation.
    }
  };
  for (int code = static_cast<int>(Op::Add); code <= static_cast<int>(Op::Round); ++code) {
    const auto op = static_cast<Op>(code);
    if (op >= Op::Select && op <= Op::CheckedIndex) continue;
    attempt([&] { return arity_of(op) == 1 ? apply(op, {a}) : apply(op, {a, b}); });
  }
  // A constant operand takes other paths.
  for (const Op op : {Op::Div, Op::FloorMod, Op::Min, Op::Max, Op::Pow}) {
    for (const int value : {2, 3, -1}) attempt([&] { return apply(op, {a, value}); });
  }
  results.insert(results.end(), {minimum(like(a, 1), a), maximum(like(a, NAN), a)});
  for (const DType other : kDTypes) {
    if (other == dtype) continue;
    results.push_back(cast(other, a));
    attempt([&] { return reinterpret(other, a); });
  }
  return results;
}

testing::AssertionResult agrees(const Expr& operation, const Tensor& actual, const Tensor& expected,
                                int64_t at) {
  const DType dtype = expected.dtype();
  if (!runtime::is_float(dtype)) {
    if (actual.integer_at(at) == expected.integer_at(at)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << actual.integer_at(at) << ", not " << expected.integer_at(at);
  }
  const double got = actual.number_at(at);
  const double want = expected.number_at(at);
  const bool may_pick_either_zero = operation.is(Op::Min) || operation.is(Op::Max);
  const bool is_approximate =
      operation.op() >= Op::Exp && operation.op() <= Op::Atanh && !operation.is(Op::Sqrt);
  const double step = dtype == DType::F64   ? 1e-15
                      : dtype == DType::F32 ? 5e-7
                      : dtype == DType::F16 ? 0x1p-10
                                            : 0x1p-7;
  if ((std::isnan(got) && std::isnan(want)) ||
      (got == want && (may_pick_either_zero || std::signbit(got) == std::signbit(want))) ||
      (is_approximate && std::isfinite(want) && std::abs(got - want) <= step * std::abs(want) + 2e-38)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << fmt::format("{}, not {}", got, want);
}

/// Runs a program on each target, and shows its outputs and those of the interpreter to `compare`.
void try_everywhere(
    const Function& program, const std::vector<Tensor>& inputs,
    const std::function<void(size_t, const Tensor& actual, const Tensor& expected)>& compare) {
  std::vector<Tensor> arguments = inputs;
  for (const Buffer& output : std::span(program.parameters).subspan(inputs.size())) {
    arguments.push_back(Tensor::zeros(output->dtype, *graph::static_shape(output->shape)));
  }
  ASSERT_EQ(interpret(program, arguments), 0);
  for (const std::string& target : runnable_targets()) {
    SCOPED_TRACE(target);
    VirtualMachine machine(driver::compile_programs({program}, {.target = target}), {1});
    const std::span<const Tensor> outputs = machine.run_positional(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) compare(i, outputs[i], arguments[inputs.size() + i]);
  }
  EXPECT_FALSE(driver::compile_programs({program}, {.target = "aarch64"}).program().machine_code.empty());
}

/// Every pair of edge values.
std::vector<Tensor> edge_pairs(DType dtype) {
  const std::vector<Expr> edges = edge_values(dtype);
  std::vector<Tensor> pairs{Tensor::empty(dtype, {kEdges * kEdges}), Tensor::empty(dtype, {kEdges * kEdges})};
  for (int64_t i = 0; i < kEdges * kEdges; ++i) {
    for (const int side : {0, 1}) {
      store_scalar(scalar_of(edges.at(side == 0 ? i % kEdges : i / kEdges)),
                   static_cast<std::byte*>(pairs[side].data()) + i * runtime::size_of(dtype));
    }
  }
  return {fenced(pairs[0]), fenced(pairs[1])};
}

class Operations : public testing::TestWithParam<DType> {};

TEST_P(Operations, AgreeWithTheInterpreter) {
  const Buffer a("A", GetParam(), {kEdges * kEdges});
  const Buffer b("B", GetParam(), {kEdges * kEdges});
  Function program{"main", {a, b}};
  std::vector<Expr> operations;
  for (const int lanes : {1, kLanes}) {
    const Var i("i");
    const Expr index = lanes == 1 ? Expr(i) : ramp(i * lanes, 1, lanes);
    for (const Expr& operation : operations_on(a({index}), b({index}))) {
      if (lanes > 1 && operation.is(Op::IfElse)) continue;
      const Buffer output =
          program.parameters.emplace_back(fmt::format("Y{}", operations.size()), operation.dtype(), a->shape);
      program.body =
          sequence({program.body, For{i, kEdges * kEdges / lanes, Store{output, {index}, operation}}});
      operations.push_back(operation);
    }
  }
  const std::vector<Tensor> inputs = edge_pairs(GetParam());
  try_everywhere(program, inputs, [&](size_t output, const Tensor& actual, const Tensor& expected) {
    for (int64_t at = 0; at < actual.size(); ++at) {
      ASSERT_TRUE(agrees(operations[output], actual, expected, at)) << fmt::format(
          "{} of {} and {}", to_string(operations[output]), inputs[0].number_at(at), inputs[1].number_at(at));
    }
  });
}

TEST_P(Operations, ReduceAndMaskLanesAsTheInterpreterDoes) {
  // Two lanes make a sum whose order cannot matter.
  const Function program = parse_function(fmt::format(
      R"(func main(A: {0}[576], B: {0}[576], Min: {0}[144], Max: {0}[144], Sum: {0}[144], Product: {0}[144],
                   Tail: {0}[576], Strided: {0}[576]) {{
        for i in 144 {{
          Min[i] = reduce_min(A[ramp(i * 4, 1, 4)])
          Max[i] = reduce_max(B[ramp(i, 37, 8)])
          Sum[i] = reduce_{1}(A[ramp(i, i, 2)])
          Product[i] = reduce_{2}(B[ramp(i * 2, i, 2)])
        }}
        for i in 576 {{ Tail[i] = B[i]; Strided[i] = B[i] }}
        for i in 37, j in 16 vectorized {{ if i * 16 + j < 573 {{ Tail[i * 16 + j] = A[i * 16 + j + 3] }} }}
        for i in 25, j in 8 vectorized {{ if i * 8 + j < 192 {{ Strided[i * 24 + j * 3] = A[575 - i * 8 - j] }} }}
      }})",
      runtime::name_of(GetParam()), GetParam() == DType::Bool ? "max" : "add",
      GetParam() == DType::Bool ? "min" : "mul"));
  try_everywhere(
      program, edge_pairs(GetParam()), [&](size_t output, const Tensor& actual, const Tensor& expected) {
        for (int64_t at = 0; at < actual.size(); ++at) {
          ASSERT_TRUE(agrees(minimum(0, 0), actual, expected, at)) << "output " << output << " at " << at;
        }
      });
}

INSTANTIATE_TEST_SUITE_P(DTypes, Operations, testing::ValuesIn(kDTypes), testing::PrintToStringParamName());

/// Compiles `Y[i] = formula` for a multiple of 16 elements.
VirtualMachine compile_map(DType from, DType to, std::string_view formula, const std::string& target) {
  const Function program =
      parse_function(fmt::format("func main<n>(X: {}[n, 16], Y: {}[n, 16]) {{ for i in n, j in 16 vectorized "
                                 "{{ Y[i, j] = {}(X[i, j]) }} }}",
                                 runtime::name_of(from), runtime::name_of(to), formula));
  return VirtualMachine(driver::compile_programs({program}, {.target = target}), {1});
}

Tensor run(VirtualMachine& machine, const Tensor& input) {
  return machine.run_positional(std::array{input.reshaped({input.size() / 16, 16})})[0];
}

TEST(ShortFloats, ConvertExactlyBothWays) {
  constexpr int64_t kCodes = 1 << 16;
  for (const DType dtype : {DType::F16, DType::BF16}) {
    const Tensor all = Tensor::empty(dtype, {kCodes});
    std::iota(static_cast<uint16_t*>(all.data()), static_cast<uint16_t*>(all.data()) + kCodes, 0);
    // Each value, the tie between it and the next, and the floats on both sides of that.
    std::vector<float> probes;
    for (int64_t code = 0; code < kCodes; ++code) {
      const double value = all.number_at(code);
      const double next = all.number_at((code + 1) % kCodes);
      const auto tie = static_cast<float>(std::isinf(next) ? value + (value - all.number_at(code - 1)) / 2
                                                           : (value + next) / 2);
      probes.insert(probes.end(), {static_cast<float>(value), tie, std::nextafter(tie, 0.0f),
                                   std::nextafter(tie, 2 * tie)});
    }
    const Tensor wide = Tensor::from({std::ssize(probes)}, probes);
    for (const std::string& target : runnable_targets()) {
      for (const auto& [input, to] : {std::pair(all, DType::F32), std::pair(wide, dtype)}) {
        VirtualMachine machine = compile_map(input.dtype(), to, runtime::name_of(to), target);
        const Tensor actual = run(machine, input);
        for (int64_t at = 0; at < input.size(); ++at) {
          const double want =
              evaluate(Op::Cast, to, std::array{Scalar{DType::F32, 0, input.number_at(at)}}).number;
          const double got = actual.number_at(at);
          if (std::isnan(want) ? std::isnan(got)
                               : std::bit_cast<uint64_t>(got) == std::bit_cast<uint64_t>(want))
            continue;
          FAIL() << fmt::format("on {}, {} becomes the {} {}", target, input.number_at(at),
                                runtime::name_of(to), got);
        }
      }
    }
  }
}

/// INGOT_FLOAT_STEP=1 tries every f32.
TEST(Approximations, AreAsCloseAsTheyClaim) {
  struct Claim {
    const char* name;
    double (*exact)(double);
    /// From here on the result is exactly 1 in magnitude.
    double saturation;
  };
  const int64_t step = setting("INGOT_FLOAT_STEP", 8191);
  for (const auto& [name, exact, saturation] :
       {Claim{"exp", std::exp, NAN}, Claim{"erf", std::erf, 4.5}, Claim{"tanh", std::tanh, 12}}) {
    for (const std::string& target : runnable_targets()) {
      VirtualMachine machine = compile_map(DType::F32, DType::F32, name, target);
      const Tensor input = Tensor::empty(DType::F32, {1 << 16});
      double worst = 0;
      for (int64_t code = 0; code <= UINT32_MAX;) {
        auto* inputs = static_cast<float*>(input.data());
        for (int64_t i = 0; i < 1 << 16; ++i, code += step)
          inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(code));
        const Tensor output = run(machine, input);
        for (const float got : output.values<float>()) {
          const float x = *inputs++;
          const double want = exact(x);
          const bool is_exact = std::abs(x) >= saturation || std::isinf(static_cast<float>(want));
          if (std::isnan(x) ? !std::isnan(got)
                            : std::isnan(got) || (is_exact && got != static_cast<float>(want))) {
            FAIL() << fmt::format("on {}, {}({}) is {}", target, name, x, got);
          }
          if (!is_exact && std::abs(want) >= 2e-38) worst = std::max(worst, std::abs(got / want - 1));
        }
      }
      EXPECT_LE(worst, 4e-7) << name << " on " << target;
    }
  }
}

}  // namespace
}  // namespace ingot::test
