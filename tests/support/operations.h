#pragma once

// For tests that try every scalar operation on every dtype, at the edges of its domain.

#include <gtest/gtest.h>

#include "runtime/core/tensor.h"
#include "tir/ir/expr.h"

namespace ingot::runtime {
inline void PrintTo(DType dtype, std::ostream* stream) { *stream << name_of(dtype); }
}  // namespace ingot::runtime

namespace ingot::test {

inline constexpr DType kDTypes[] = {DType::Bool, DType::I8,  DType::I16, DType::I32, DType::I64,
                                    DType::U8,   DType::U16, DType::U32, DType::U64, DType::F16,
                                    DType::BF16, DType::F32, DType::F64};
inline constexpr int64_t kEdges = 24;
inline constexpr int64_t kEdgePairs = kEdges * kEdges;

/// Two tensors that hold every pair of edge values.
std::vector<Tensor> edge_pairs(DType dtype);

/// All that the dtype of `a` and `b` accepts.
std::vector<tir::Expr> operations_on(const tir::Expr& a, const tir::Expr& b);

/// Compares one result of an operation. A math function may be off by its last bit, or in f64 by `f64_error`.
testing::AssertionResult agrees(const tir::Expr& operation, const Tensor& actual, const Tensor& expected,
                                int64_t at, double f64_error = 1e-15);

}  // namespace ingot::test
