// A model written with the graph builder: weights bound or passed, two entry functions, and a tensor program.

#include <gmock/gmock.h>

#include "driver/compile.h"
#include "graph/ir/bind_parameters.h"
#include "graph/ops/call.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "tests/support/tensors.h"
#include "tir/text/parser.h"
#include "vm/virtual_machine.h"

namespace ingot::graph {
namespace {

using test::error_of;
using test::random_tensor;
using testing::HasSubstr;

tir::Function differences() {
  return tir::parse_function(R"(
    func differences<rows, columns>(X: f32[rows, columns], Scale: f32[rows], Y: f32[rows, columns - 1]) {
      block Y(i in rows, j in columns - 1) { Y[i, j] = (X[i, j + 1] - X[i, j]) * Scale[i] }
    })");
}

/// |differences(x @ transpose(weight), scale)|
Function model(const std::string& name, bool is_scheduled) {
  Builder builder(name);
  const Value x = builder.parameter("x", {DType::F32, {builder.size("batch"), 6}});
  const Value weight = builder.parameter("weight", {DType::F32, {5, 6}});
  const Value scale = builder.parameter("scale", {DType::F32, {builder.size("scales")}});
  const Value product = matmul(builder, x, transpose(builder, weight, {1, 0}));
  builder.result(
      "y", graph::apply(builder, tir::Op::Abs, call(builder, differences(), {product, scale}, is_scheduled)));
  return builder.finish();
}

Tensor expected(const Tensor& x, const Tensor& weight, const Tensor& scale) {
  const Tensor y = Tensor::zeros(DType::F32, {x.shape()[0], 4});
  for (int64_t at = 0; at < y.size(); ++at) {
    double sum = 0;
    for (int64_t k = 0; k < 6; ++k) {
      sum += x.number_at(at / 4 * 6 + k) *
             (weight.number_at((at % 4 + 1) * 6 + k) - weight.number_at(at % 4 * 6 + k));
    }
    y.values<float>()[at] = static_cast<float>(std::abs(sum * scale.number_at(at / 4)));
  }
  return y;
}

TEST(HandWrittenModel, OneArtifactHasBoundAndPassedWeights) {
  const Tensor bound = random_tensor(DType::F32, {5, 6}, 1);
  const Tensor passed = random_tensor(DType::F32, {5, 6}, 2);
  VirtualMachine machine(compile(
      std::vector{bind_parameters(model("frozen", false), {{"weight", bound}}), model("open", true)}));
  EXPECT_EQ(machine.executable().signature("frozen").inputs.size(), 2);
  for (const int64_t batch : {1, 7}) {
    const Tensor x = random_tensor(DType::F32, {batch, 6}, 3);
    const Tensor scale = random_tensor(DType::F32, {batch}, 4);
    EXPECT_TRUE(
        test::is_close(machine.run({{"x", x}, {"scale", scale}}, "frozen")["y"], expected(x, bound, scale)));
    EXPECT_TRUE(test::is_close(machine.run({{"x", x}, {"weight", passed}, {"scale", scale}}, "open")["y"],
                               expected(x, passed, scale)));
  }
  const vm::Inputs uneven{{"x", random_tensor(DType::F32, {2, 6}, 3)},
                          {"scale", random_tensor(DType::F32, {3}, 4)}};
  EXPECT_THAT(error_of([&] { machine.run(uneven, "frozen"); }), HasSubstr("has extent 2, but is given 3"));
}

TEST(HandWrittenModel, MistakesAreNamed) {
  const Function function = model("main", true);
  const Tensor small = Tensor::zeros(DType::F32, {2});
  EXPECT_THAT(error_of([&] { bind_parameters(function, {{"bias", small}}); }),
              HasSubstr("no parameter \"bias\""));
  EXPECT_THAT(error_of([&] { bind_parameters(function, {{"weight", small}}); }),
              HasSubstr("\"weight\" is f32[5, 6], so it cannot be bound to f32[2]"));
  EXPECT_THAT(error_of([&] { compile(std::vector{function, function}); }), HasSubstr("\"main\""));

  Builder builder;
  const Value vector = constant(small);
  EXPECT_THAT(error_of([&] { call(builder, differences(), {vector}); }), HasSubstr("takes 2 inputs, not 1"));
  EXPECT_THAT(error_of([&] { call(builder, differences(), {vector, vector}); }),
              HasSubstr("is f32[rows, columns], but is given f32[2]"));
}

}  // namespace
}  // namespace ingot::graph
