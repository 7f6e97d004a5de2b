// Every scalar operation on every dtype, compiled as scalars and as vectors, at the edges of its domain.

#include "tests/support/operations.h"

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

namespace ingot::test {
namespace {

using namespace tir;

constexpr int kLanes = 8;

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

class Operations : public testing::TestWithParam<DType> {};

TEST_P(Operations, AgreeWithTheInterpreter) {
  const Buffer a("A", GetParam(), {kEdgePairs});
  const Buffer b("B", GetParam(), {kEdgePairs});
  Function program{"main", {a, b}};
  std::vector<Expr> operations;
  for (const int lanes : {1, kLanes}) {
    const Var i("i");
    const Expr index = lanes == 1 ? Expr(i) : ramp(i * lanes, 1, lanes);
    for (const Expr& operation : operations_on(a({index}), b({index}))) {
      if (lanes > 1 && operation.is(Op::IfElse)) continue;
      const Buffer output =
          program.parameters.emplace_back(fmt::format("Y{}", operations.size()), operation.dtype(), a->shape);
      program.body = sequence({program.body, For{i, kEdgePairs / lanes, Store{output, {index}, operation}}});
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
