#pragma once

// Products with a constant matrix on a CPU, for when the other operand may have only a row or two. They then
// take as long as the weights take to arrive from memory, so those stay as narrow as the model has them. Both
// versions of each read the same packed panels.

#include "graph/ops/blocked.h"
#include "tir/target.h"

namespace ingot::graph {

/// `left[..., depth] × weights[depth, columns]`. The weights are floats, and may be narrower than `left`.
Value streamed_matmul(Builder& builder, const Value& left, const Value& weights, const tir::Target& target);

/// The same for quantized weights, whose rows are the product's columns.
Value blocked_matmul(Builder& builder, const Value& left, const BlockedMatrix& weights,
                     const tir::Target& target);

}  // namespace ingot::graph
