#pragma once

#include <map>

#include "graph/legalize/fusion_class.h"

namespace ingot::graph {

/// Nodes that become one kernel. Only the last one's outputs are used outside.
struct Group {
  /// Positions in the function, ascending.
  std::vector<size_t> nodes;
  /// The node that gives the kernel its loops: the anchor if there is one, else the last.
  size_t leader = 0;
  /// The nodes that are computed on each of the anchor's results while it is still in a register, with where
  /// each puts that element.
  std::map<size_t, Placement> epilogue;
  /// An anchor that feeds the leader a strip at a time. Its own epilogue is among those above.
  std::optional<size_t> feeder;
};

/// Divides a function's nodes into groups, in an order in which they can run.
///
/// Each anchor first takes the longest chain of one-to-one maps that follows it, as its epilogue. A depthwise
/// convolution takes in an expansion before it. Then each map that is left joins the group that holds all its
/// users. An instruction is a group of its own, and so is a reshape that can be a view.
std::vector<Group> find_groups(const Function& function);

}  // namespace ingot::graph
