#pragma once

#include <unordered_map>

#include "graph/ir/instructions.h"
#include "plan/regions/regions.h"

namespace ingot::plan {

/// Has a call write its one output as a part of a larger tensor.
void write_into(graph::CallKernel& call, const Destination& destination);

/// Whether the node is a Concat of so many operands that a copy of each is better than one kernel that
/// chooses among them.
bool joins_many_parts(const Node& node);
/// Adds a call that copies each operand of a Concat to its place, and returns the Assemble of those.
Node copy_each_part(const Node& concat, const std::shared_ptr<const Target>& target,
                    std::vector<Node>& nodes);

/// Saves the copy that a Concat is, by having the kernels before it store straight into its result.
class InPlaceConcats {
 public:
  explicit InPlaceConcats(const graph::Function& function);

  /// Notes that the nodes from position `first` on give one value, whose stores may be moved. They are the
  /// call of a generated kernel, or those of its versions and their Assemble.
  void offer(const std::vector<Node>& nodes, size_t first);

  /// If the Concat's operands are all on offer and have no other use, rewrites their nodes and returns the
  /// Assemble that takes its place.
  std::optional<Node> replace(const Node& concat, std::vector<Node>& nodes) const;

 private:
  std::unordered_map<Value, int> uses_;
  /// Ranges of positions.
  std::unordered_map<Value, std::pair<size_t, size_t>> offered_;
};

}  // namespace ingot::plan
