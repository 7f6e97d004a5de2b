#pragma once

#include "graph/ir/builder.h"

namespace ingot::graph {

/// All but the last `own` extents or indices.
Shape batch_of(const Shape& shape, size_t own = 2);
/// The extent or index of the rows, in [batch..., rows, columns].
inline const Expr& rows_of(const Shape& matrices) { return matrices[matrices.size() - 2]; }
/// Loads from a buffer whose leading dimensions broadcast to `batch`.
Expr batched(const Buffer& buffer, const Indices& batch, const Indices& own);

/// An operator that sums products of the elements of its first two inputs.
struct Product : Operator {
  /// The term that an element of each adds. Another one serves elements that each hold several numbers.
  std::function<Expr(const Expr&, const Expr&)> multiply = [](const Expr& left, const Expr& right) {
    return widen(left) * widen(right);
  };
};

/// A sum as a result: one that was widened from `dtype` goes back to it.
Expr unwiden(DType dtype, const Expr& sum);

/// [batch..., M, K] times [batch..., K, N]. The batch dimensions broadcast as in Elementwise.
struct MatMul final : Product {
  std::string name() const override { return "matmul"; }
  void define(Definition& definition) const override;

  /// Whether the model lets the left operand be rounded to bytes, in the blocks that the right one is
  /// quantized in.
  bool may_round_left = false;
};

/// NumPy's matmul, vectors and broadcasting included.
Value matmul(Builder& builder, const Value& left, const Value& right, const MatMul& op = {});

}  // namespace ingot::graph
