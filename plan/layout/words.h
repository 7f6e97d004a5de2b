#pragma once

#include "plan/vocabulary.h"

namespace ingot::plan {

inline int64_t elements_in_word(DType dtype) { return 4 / bytes_of(dtype); }
/// The i32 that holds the low bits of as many integers as fit, the first lowest.
Expr join_in_word(DType dtype, const std::function<Expr(int64_t part)>& element);
/// What an element of each operand adds to a sum, where `op` is that of an instruction.
Expr multiply_by(Op op, const Expr& left, const Expr& right);

/// Has each exact product or convolution of bytes take them as the target's instruction does, and accounts
/// for their zero points after the sum. On a CPU a few neighbours along the depth share a 32-bit word, so the
/// result is an ordinary product of words, whose multiplication is a dot product.
graph::Function encode_bytes(const graph::Function& function, const tir::Target& target);

/// The type of byte that the target wants on the left of a product, if it minds.
std::optional<DType> left_bytes_of(const tir::Target& target);

}  // namespace ingot::plan
