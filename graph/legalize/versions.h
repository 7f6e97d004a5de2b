#pragma once

#include "graph/legalize/fusion.h"

namespace ingot::graph {

/// Whether the node is Versioned, and only a run can choose.
bool has_two_versions(const Node& node);

/// For a group with such a leader: a conditional call of each version, and an Assemble that gives their two
/// results the same memory.
std::vector<Node> build_versions(const Function& function, const Group& group);

}  // namespace ingot::graph
