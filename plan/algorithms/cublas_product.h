#pragma once

#include "plan/vocabulary.h"
#include "runtime/cuda/product.h"

namespace ingot::plan {

/// A matrix product that cuBLAS computes, with all that is fused into it.
struct CublasProduct {
  runtime::cuda::Product kind;
  /// The left and right operands, then the bias and the addend if `kind` has them.
  std::vector<Value> inputs;
  /// The batch, rows, columns and depth. Each operand has as many elements as they say, under any shape.
  std::vector<Expr> sizes;
  Shape result_shape;
};

/// Adds a call of a tensor program whose whole body calls the product's symbol. The call says what it does,
/// as any other may, so a profile can count its work.
Value call_cublas(Builder& builder, const CublasProduct& product);

}  // namespace ingot::plan
