#pragma once

#include "graph/ir/graph.h"
#include "tir/target.h"

namespace ingot::graph {

/// What `select_algorithms` does for a GPU. Products and convolutions become tiled ones, on bytes where their
/// operands were only widened from those. There are no panels, and no Winograd.
Function select_gpu_algorithms(const Function& function, const tir::Gpu& gpu);

}  // namespace ingot::graph
