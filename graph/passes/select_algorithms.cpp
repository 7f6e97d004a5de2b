#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/arith/estimate.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {
namespace {

Value select_conv(Builder& builder, const Node& node, const tir::Target& target) {
  const Conv& conv = *node.as<Conv>();
  const Value& input = node.inputs[0];
  const Value& weight = node.inputs[1];
  const auto extents = static_shape(weight.shape());
  if (!extents || (*extents)[0] == 0 || (*extents)[1] == 0) return {};
  const int64_t group_outputs = (*extents)[0] / conv.groups;
  if (conv.groups > 1 && group_outputs == 1 && (*extents)[1] == 1)
    return depthwise_conv(builder, conv.window, input, weight);

  const Expr pixels = tir::product(batch_of(node.outputs[0].shape(), 1));
  const Expr depth = tir::product(std::span(weight.shape()).subspan(1));
  const tir::RegisterTile direct =
      tir::choose_tile(target, accumulator_of(input.dtype()), pixels, depth, group_outputs);
  return packed_conv(builder, conv, input, weight, direct.columns);
}

Value select_matmul(Builder& builder, const Node& node, const tir::Target& target) {
  const Value& left = node.inputs[0];
  const Value& right = node.inputs[1];
  // A matrix times a vector is so many dot products. And packing at run time costs as much as a row or two.
  const bool is_vector = right.shape().back().is_integer(1);
  const bool is_one_row = !right->is_constant && left.shape().end()[-2].is_integer(1);
  return is_vector || is_one_row ? Value() : packed_matmul(builder, left, right, target);
}

}  // namespace

Function select_algorithms(const Function& function, const tir::Target& target) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    if (node.as<Conv>()) return select_conv(rewriter.builder, node, target);
    return node.as<MatMul>() ? select_matmul(rewriter.builder, node, target) : Value();
  });
}

}  // namespace ingot::graph
