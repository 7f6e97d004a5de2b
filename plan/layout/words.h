#pragma once

#include "graph/ir/graph.h"
#include "tir/target/target.h"

namespace ingot::plan {

/// Has each exact product or convolution of bytes take them as the target's instruction does, and accounts
/// for their zero points after the sum. On a CPU a few neighbours along the depth share a 32-bit word, so the
/// result is an ordinary product of words, whose multiplication is a dot product.
graph::Function encode_bytes(const graph::Function& function, const tir::Target& target);

/// The type of byte that the target wants on the left of a product, if it minds.
std::optional<DType> left_bytes_of(const tir::Target& target);

}  // namespace ingot::plan
