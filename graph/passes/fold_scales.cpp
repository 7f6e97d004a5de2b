#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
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

/// `value * scale` with the scale moved into a weight, or null if there is none to take it.
Value scaled(Rewriter& rewriter, const Value& value, const Value& scale) {
  Builder& builder = rewriter.builder;
  if (const auto sum = rewriter.match(Op::Add, value)) {
    const std::optional<WithConstant> shift = per_channel(*sum);
    const Value inner = shift ? scaled(rewriter, shift->variable, scale) : Value();
    if (!inner) return {};
    builder.set_origins(sum->origins);
    return apply(builder, Op::Add, {inner, apply(builder, Op::Mul, {shift->constant, scale})});
  }
  std::optional<Node> product = rewriter.match<Conv>(value);
  if (!product) product = rewriter.match<MatMul>(value);
  if (!product || !product->inputs[1]->is_constant) return {};
  const Value& weight = product->inputs[1];
  Shape shape(weight.rank(), 1);
  if (scale.rank() > 0) (product->as<Conv>() ? shape.front() : shape.back()) = scale.shape().back();
  rewriter.absorb(*product);
  return builder.add(product->op, {product->inputs[0],
                                   apply(builder, Op::Mul, {weight, reshape(builder, scale, shape)})})[0];
}

Value fold(Rewriter& rewriter, const Node& node) {
  const std::optional<WithConstant> outer =
      is(node, Op::Mul) || is(node, Op::Add) ? per_channel(node) : std::nullopt;
  if (!outer) return {};
  if (is(node, Op::Mul)) return scaled(rewriter, outer->variable, outer->constant);
  // Only a bias and a shift are joined. Elsewhere (x + c) - c may be meant to round x.
  const std::optional<Node> sum = rewriter.match(Op::Add, outer->variable);
  const std::optional<WithConstant> inner = sum ? per_channel(*sum) : std::nullopt;
  if (!inner || !(rewriter.match<Conv>(inner->variable) || rewriter.match<MatMul>(inner->variable)))
    return {};
  rewriter.absorb(*sum);
  return apply(rewriter.builder, Op::Add,
               {inner->variable, apply(rewriter.builder, Op::Add, {inner->constant, outer->constant})});
}

}  // namespace

Function fold_scales(const Function& function) { return Rewriter::run(function, fold); }

}  // namespace ingot::graph
