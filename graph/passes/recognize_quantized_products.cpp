#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/quantized.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {
namespace {

using tir::Op;

/// With more terms, each up to 255 * 255, the sum could overflow an i32.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

/// A positive constant, whose reciprocal is one too.
bool is_plain_scale(const Builder& builder, const Value& scale) {
  return lies_within(builder, scale, 1e-30, 1e30);
}

/// The weight's scale, shaped to broadcast against the result, if the scales can be taken out of the sum.
Value scale_by_column(Builder& builder, const Node& node, const Quantized& input, const Quantized& weight) {
  const Shape& shape = weight.data.shape();
  const Expr terms =
      node.as<MatMul>() ? rows_of(shape) : tir::simplify(tir::product(std::span(shape).subspan(1)));
  if (!terms.is_integer() || terms.integer() > kMostTerms) return {};
  if (node.as<MatMul>())
    return is_uniform(input.scale, 1) && is_uniform(weight.scale, 2) ? weight.scale : Value();
  if (!suits_bytes(*node.as<Conv>(), shape) || !is_single(input.scale) ||
      !varies_only_along(weight.scale, shape.size()))
    return {};
  return reshape(builder, weight.scale, {tir::product(weight.scale.shape())});
}

/// Declares that what is built next also stands for the nodes that make the value from integers.
void absorb_dequantize(Builder& builder, const Value& value) {
  for (const Node* node = builder.producer(value); node && is_float(node->outputs[0].dtype());
       node = node->inputs.empty() ? nullptr : builder.producer(node->inputs[0])) {
    builder.add_origins(node->origins);
  }
}

Value take_out_scales(Rewriter& rewriter, const Node& node) {
  Builder& builder = rewriter.builder;
  if (node.outputs[0].dtype() != DType::F32 || !node.inputs[1]->is_constant) return {};
  const std::optional<Quantized> input = as_quantized(builder, node.inputs[0]);
  const std::optional<Quantized> weight = input ? as_quantized(builder, node.inputs[1]) : std::nullopt;
  if (!weight || !input->is_bytes() || !weight->is_bytes()) return {};
  const Value weight_scale = scale_by_column(builder, node, *input, *weight);
  if (!weight_scale) return {};
  absorb_dequantize(builder, node.inputs[0]);
  const Value sums = builder.add(node.op, {centre(builder, *input), centre(builder, *weight)})[0];
  const Value scale = map(builder, "scale", {input->scale, weight_scale}, [](const std::vector<Expr>& x) {
    return tir::cast(DType::F32, x[0]) * tir::cast(DType::F32, x[1]);
  });
  return rescale(builder, sums, scale);
}

/// Whether the value is the result of a product that this pass has made, or in that product's epilogue.
bool follows_product(const Builder& builder, const Value& value, int steps_left) {
  const Node* node = builder.producer(value);
  if (node == nullptr || !node->as<Elementwise>() || steps_left == 0 || is_quantize(*node)) return false;
  return is_rescale(*node) ||
         (!node->inputs.empty() && follows_product(builder, node->inputs[0], steps_left - 1));
}

Value requantize(Builder& builder, const Node& node, std::optional<DType> stored_bytes) {
  constexpr int kMostSteps = 4;
  Value input = node.inputs[0];
  Value scale = node.inputs[1];
  const Value& zero_point = node.inputs[2];
  // A division takes longer than all the rest of the epilogue, and the sum already differs from a float one
  // by more than a reciprocal's rounding.
  if (is_plain_scale(builder, scale) && follows_product(builder, input, kMostSteps)) {
    const Value one = scalar(DType::F32, 1);
    input = apply(builder, Op::Mul, {input, apply(builder, Op::Div, {one, scale})});
    scale = one;
  }
  if (!stored_bytes || zero_point.dtype() == stored_bytes) return quantize(builder, input, scale, zero_point);
  // What is stored is the type that the dot product takes. Its readers cancel the change back.
  return flip_sign(builder, quantize(builder, input, scale, flip_sign(builder, zero_point)));
}

Value dequantize_before_flip(Builder& builder, const Node& node) {
  const Value source = node.inputs.size() == 3 ? before_flip(builder, node.inputs[0]) : Value();
  if (!source) return {};
  const std::optional<Quantized> numbers = as_dequantize(builder, node);
  if (!numbers) return {};
  return dequantize(builder, with_bytes(builder, *numbers, source.dtype()), node.outputs[0].dtype());
}

/// The largest of some numbers is the one with the largest integer, and bytes are less to move. No window
/// lies wholly in padding narrower than itself, where the two would differ.
Value pool_before_dequantize(Builder& builder, const Node& node) {
  const Pool& pool = *node.as<Pool>();
  const auto has_input_in_each_window = [](const WindowAxis& axis) {
    return axis.dilation == 1 &&
           tir::simplify(tir::maximum(axis.pad_before, axis.pad_after) < axis.kernel).is_integer(1);
  };
  if (pool.kind != Pool::Kind::Max || !std::ranges::all_of(pool.window, has_input_in_each_window)) return {};
  const Node* source = builder.producer(node.inputs[0]);
  std::optional<Quantized> numbers = source != nullptr ? as_dequantize(builder, *source) : std::nullopt;
  if (!numbers || !numbers->is_bytes() || !is_single(numbers->scale) || !is_single(numbers->zero_point) ||
      !is_plain_scale(builder, numbers->scale)) {
    return {};
  }
  absorb_dequantize(builder, node.inputs[0]);
  numbers->data = builder.add(node.op, {numbers->data})[0];
  return dequantize(builder, *numbers, node.outputs[0].dtype());
}

}  // namespace

Function recognize_quantized_products(const Function& function, std::optional<DType> stored_bytes) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    if (node.as<MatMul>() || node.as<Conv>()) return take_out_scales(rewriter, node);
    if (node.outputs[0]->is_constant) return Value();
    if (node.as<Pool>()) return pool_before_dequantize(rewriter.builder, node);
    if (is_quantize(node)) return requantize(rewriter.builder, node, stored_bytes);
    return dequantize_before_flip(rewriter.builder, node);
  });
}

}  // namespace ingot::graph
