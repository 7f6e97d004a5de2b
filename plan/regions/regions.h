#pragma once

#include <memory>

#include "graph/passes/passes.h"
#include "plan/regions/fusion_class.h"

namespace ingot::plan {

/// A node that gives loops to a kernel, and the maps that are computed on each of its results while that is
/// still in a register, with where each puts the element.
struct Chain {
  const Node& last() const { return epilogue.empty() ? anchor : epilogue.back().first; }

  Node anchor;
  std::vector<std::pair<Node, Placement>> epilogue;
};

/// A part of a larger tensor, from `start` on along one axis.
struct Destination {
  graph::TensorType whole;
  size_t axis = 0;
  int64_t start = 0;
};

/// Nodes that become one kernel. It holds all that is needed to build that again, with other knobs.
struct Region {
  const std::vector<Value>& outputs() const { return chains.back().last().outputs; }

  /// The maps that feed the chains, in order.
  std::vector<Node> prologue;
  /// Each feeds a later one, and only the last one's result is used outside. Where there is no anchor, the
  /// last map stands for one.
  std::vector<Chain> chains;
  /// Null for the operators' own definitions, with no algorithms.
  std::shared_ptr<const Target> target;
  /// The inputs that are known at compile time.
  graph::ValueSet constants;
  std::optional<Destination> destination;
};

/// Divides a function's nodes into regions, in an order in which they can run. `constants` are the values
/// that will be folded. Each of their nodes is a region of its own, as is an instruction, and a reshape that
/// can be a view.
///
/// Each anchor first takes the longest chain of one-to-one maps that follows it, as its epilogue. It then
/// takes in the anchors that feed it alone, where `share_tiles` sees a gain. Each map that is left joins the
/// region that holds all its users.
std::vector<Region> find_regions(const graph::Function& function, const std::shared_ptr<const Target>& target,
                                 const graph::ValueSet& constants);

/// The outputs of the regions, which are what their kernels write to memory.
graph::ValueSet find_stored_values(const graph::Function& function);

}  // namespace ingot::plan
