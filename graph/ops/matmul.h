#pragma once

#include "graph/ir/builder.h"

namespace ingot::graph {

/// All but the last `own` extents or indices.
Shape batch_of(const Shape& shape, size_t own = 2);
/// Loads from a buffer whose leading dimensions broadcast to `batch`.
Expr batched(const Buffer& buffer, const Indices& batch, const Indices& own);

/// [batch..., M, K] times [batch..., K, N]. The batch dimensions broadcast as in Elementwise.
struct MatMul final : Operator {
  std::string name() const override { return "matmul"; }
  void define(Definition& definition) const override;
};

/// NumPy's matmul, vectors and broadcasting included.
Value matmul(Builder& builder, const Value& left, const Value& right);

/// For a product whose whole batch shares the right operand, and so is only so many more rows. `multiply`
/// gets `left` as one matrix, and its result gets the batch back.
Value with_batch_as_rows(Builder& builder, const Value& left,
                         const std::function<Value(const Value&)>& multiply);

}  // namespace ingot::graph
