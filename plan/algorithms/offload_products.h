#pragma once

#include "graph/ir/graph.h"
#include "tir/target/target.h"

namespace ingot::plan {

/// Hands each large matrix product of floats to cuBLAS, together with what that can fuse: transposes of the
/// operands, a bias, one more addend, and the tanh form of GELU. Small products are left to
/// generated kernels, which fuse anything. Does nothing unless the target is a GPU.
graph::Function offload_products(const graph::Function& function, const tir::Target& target);

}  // namespace ingot::plan
