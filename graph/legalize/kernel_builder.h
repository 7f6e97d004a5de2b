#pragma once

#include "graph/legalize/fusion.h"

namespace ingot::graph {

/// The node that calls one tensor program in place of a group of operators.
Node build_kernel(const Function& function, const Group& group);

}  // namespace ingot::graph
