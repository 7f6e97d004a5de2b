#pragma once

#include "graph/legalize/fusion.h"

namespace ingot::graph {

/// The node that calls one tensor program in place of a group of operators. `leader` is the operator of the
/// group's leader, or another version of it.
Node build_kernel(const Function& function, const Group& group, const Operator& leader);

}  // namespace ingot::graph
