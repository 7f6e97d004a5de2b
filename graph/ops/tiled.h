#pragma once

// Products and convolutions in the form that runs fast on a GPU. `select_algorithms` puts these in place of
// MatMul and Conv. Each operand is a stage of its own, which the schedule computes a tile at a time into
// shared memory, so whatever leads up to it (a transpose, a window, a mask) happens as it is fetched.

#include "graph/ops/window.h"
#include "tir/target.h"

namespace ingot::graph {

/// The element of an operand, from the batch indices, the row or column, and the position in the depth.
using OperandElement = std::function<Expr(const Indices& batch, const Expr& index, const Expr& k)>;

/// Makes the stages of `sum[batch..., row, column]`. The depth is filled up with zeros to a whole number of
/// steps, which are of `step` if that is given. Bytes are summed in i32.
Buffer tiled_product(Definition& definition, const Shape& shape, const Expr& depth,
                     const OperandElement& left, const OperandElement& right, int64_t step = 0);

/// These take the operands of MatMul and Conv, or else bytes, which give i32.
Value tiled_matmul(Builder& builder, const Value& left, const Value& right, const tir::Gpu& gpu);
/// `fill` is the scalar that the padding holds, or null for zero.
Value tiled_conv(Builder& builder, const Conv& conv, const Value& input, const Value& weight,
                 const Value& fill, const tir::Gpu& gpu);

}  // namespace ingot::graph
