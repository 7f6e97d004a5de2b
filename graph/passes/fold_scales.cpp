#include <cfloat>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/quantized.h"
#include "graph/ops/round_numbers.h"
#include "graph/ops/window.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

using tir::Op;

/// The operands of a sum or product with a constant that varies along the last dimension at most.
std::optional<WithConstant> per_channel(const Node& node) {
  const std::optional<WithConstant> operands = split_constant(node);
  // Short floats would round differently, by more than a reordered sum does.
  const bool is_precise = node.outputs[0].dtype() == DType::F32 || node.outputs[0].dtype() == DType::F64;
  if (!operands || !is_precise || operands->variable.shape() != node.outputs[0].shape()) return std::nullopt;
  const Shape& shape = operands->constant.shape();
  return shape.empty() || batch_of(shape, 1) == Shape(shape.size() - 1, 1) ? operands : std::nullopt;
}

/// A node takes on the origins of all that is folded into it, so a long chain would copy ever longer lists.
bool has_room(const Node& node) {
  constexpr size_t kMostOrigins = 32;
  return node.origins.size() < kMostOrigins;
}

/// The convolution or matrix product that gave the value, if nothing else uses that.
std::optional<Node> match_product(const Rewriter& rewriter, const Value& value) {
  const std::optional<Node> conv = rewriter.match<Conv>(value);
  return conv ? conv : rewriter.match<MatMul>(value);
}

/// `value * scale` with the scale moved into a weight, or null if there is none to take it.
Value scale_weight(Rewriter& rewriter, const Value& value, const Value& scale) {
  Builder& builder = rewriter.builder;
  const std::optional<Node> product = match_product(rewriter, value);
  if (!product || !product->inputs[1]->is_constant || !has_room(*product)) return {};
  // Infinite terms of both signs would sum to NaN.
  if (scale->data && !lies_within(builder, scale, -DBL_MAX, DBL_MAX)) return {};
  const Value& weight = product->inputs[1];
  if (weight->data && weight.dtype() == DType::F32 && are_round_numbers(weight->data->values<float>()))
    return {};
  Shape shape(weight.rank(), 1);
  if (scale.rank() > 0) (product->as<Conv>() ? shape.front() : shape.back()) = scale.shape().back();
  rewriter.absorb(*product);
  return builder.add(product->op, {product->inputs[0],
                                   apply(builder, Op::Mul, {weight, reshape(builder, scale, shape)})})[0];
}

Value fold(Rewriter& rewriter, const Node& node) {
  Builder& builder = rewriter.builder;
  const std::optional<WithConstant> outer =
      is(node, Op::Mul) || is(node, Op::Add) ? per_channel(node) : std::nullopt;
  if (!outer) return {};
  const std::optional<Node> sum = rewriter.match(Op::Add, outer->variable);
  const std::optional<WithConstant> bias = sum ? per_channel(*sum) : std::nullopt;
  if (is(node, Op::Mul)) {
    const Value product = scale_weight(rewriter, bias ? bias->variable : outer->variable, outer->constant);
    if (!product || !bias) return product;
    builder.set_origins(sum->origins);
    return apply(builder, Op::Add, {product, apply(builder, Op::Mul, {bias->constant, outer->constant})});
  }
  // Only a bias and a shift are joined. Elsewhere (x + c) - c may be meant to round x.
  if (!bias || !match_product(rewriter, bias->variable) || !has_room(*sum)) return {};
  rewriter.absorb(*sum);
  return apply(builder, Op::Add,
               {bias->variable, apply(builder, Op::Add, {bias->constant, outer->constant})});
}

}  // namespace

Function fold_scales(const Function& function) { return Rewriter::run(function, fold); }

}  // namespace ingot::graph
