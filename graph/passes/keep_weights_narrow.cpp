#include <algorithm>

#include "graph/ops/blocked.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// The 16-bit floats that a constant f32 matrix was widened from, or null.
Value before_widening(Builder& builder, const Value& matrix) {
  if (builder.producer(matrix) == nullptr || matrix.dtype() != DType::F32) return {};
  const Node node = *builder.producer(matrix);
  if (node.as<Transpose>()) {
    const Value source = before_widening(builder, node.inputs[0]);
    return source ? builder.add(node.op, {source})[0] : Value();
  }
  return is(node, tir::Op::Cast) && accumulator_of(node.inputs[0].dtype()) == DType::F32 ? node.inputs[0]
                                                                                         : Value();
}

bool is_constant_matrix(const Value& value) {
  return value->is_constant && value.rank() == 2 && accumulator_of(value.dtype()) == DType::F32 &&
         !tir::simplify(tir::product(value.shape())).is_integer(0);
}

bool is_product_with_weights(const Node& node) {
  return node.as<MatMul>() && !node.inputs[0]->is_constant && is_constant_matrix(node.inputs[1]) &&
         node.inputs[0].shape().back() == node.inputs[1].shape()[0];
}

bool is_lookup_of_rows(const Node& node) {
  const auto* lookup = node.as<Gather>();
  return lookup != nullptr && lookup->axis == 0 && is_constant_matrix(node.inputs[0]) &&
         !node.inputs[1]->is_constant;
}

Value narrow_product(Builder& builder, const Node& node) {
  NarrowMatMul op;
  if (const std::optional<BlockedMatrix> weights = as_blocked(builder, node.inputs[1], 0)) {
    op.format = weights->format;
    op.may_round_left = node.as<MatMul>()->may_round_left;
    std::vector<Value> inputs{node.inputs[0]};
    inputs.insert(inputs.end(), weights->parts.begin(), weights->parts.end());
    return builder.emit(op, std::move(inputs));
  }
  const Value weights = before_widening(builder, node.inputs[1]);
  return weights ? builder.emit(op, {node.inputs[0], weights}) : Value();
}

Value narrow_lookup(Builder& builder, const Node& node) {
  const auto look_up = [&](const Value& table) { return gather(builder, table, node.inputs[1], 0); };
  if (std::optional<BlockedMatrix> rows = as_blocked(builder, node.inputs[0], 1)) {
    for (Value& part : rows->parts) part = look_up(part);
    return widen_rows(builder, *rows, node.outputs[0].dtype());
  }
  const Value table = before_widening(builder, node.inputs[0]);
  return table ? cast(builder, look_up(table), DType::F32) : Value();
}

}  // namespace

Function keep_weights_narrow(const Function& function) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    if (is_product_with_weights(node)) return narrow_product(rewriter.builder, node);
    return is_lookup_of_rows(node) ? narrow_lookup(rewriter.builder, node) : Value();
  });
}

}  // namespace ingot::graph
