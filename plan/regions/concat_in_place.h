#pragma once

#include <unordered_map>

#include "graph/ir/instructions.h"
#include "plan/regions/regions.h"

namespace ingot::plan {

/// Has a call write its one output as a part of a larger tensor.
void write_into(graph::CallKernel& call, const Destination& destination);

/// Saves the copy that a Concat is, by having the kernels before it store straight into its result.
class InPlaceConcats {
 public:
  explicit InPlaceConcats(const graph::Function& function);

  /// Notes that the node at this position calls a generated kernel whose stores may be moved.
  void offer(const Node& call, size_t position);

  /// If the Concat's operands are all on offer and have no other use, rewrites their nodes and returns the
  /// Assemble that takes its place.
  std::optional<Node> replace(const Node& concat, std::vector<Node>& nodes) const;

 private:
  std::unordered_map<Value, int> uses_;
  std::unordered_map<Value, size_t> offered_;
};

}  // namespace ingot::plan
