#pragma once

#include "graph/ir/graph.h"

namespace ingot::graph {

/// Turns every operator into a call of a tensor program, so that only instructions are left. With `fuse`,
/// neighbours share a program; without it, each has its own.
Function legalize(const Function& function, bool fuse = true);

}  // namespace ingot::graph
