#pragma once

#include "graph/ir/instructions.h"
#include "plan/regions/regions.h"
#include "plan/tiling.h"

namespace ingot::plan {

/// The conditions on sizes that a kernel's algorithms asked about, each with the answer that it was built
/// for.
using Version = std::vector<std::pair<Expr, bool>>;

/// The call of a region's kernel, with what it takes to schedule that and to build it again.
struct RegionCall final : graph::CallKernel {
  std::shared_ptr<const Region> region;
  Version version;
  std::vector<Algorithm> algorithms;
  std::optional<SharedTiles> shared_tiles;
  /// Those that the algorithms asked.
  std::vector<Knob> knobs;
};

/// A call, and before it the nodes that compute its packed constants.
struct BuiltKernel {
  const RegionCall& call() const { return *node.as<RegionCall>(); }

  std::vector<Node> constants;
  Node node;
};

/// Builds one version of a region's kernel. Any condition that `version` does not answer is taken not to
/// hold.
BuiltKernel build_kernel(std::shared_ptr<const Region> region, Version version = {}, Knobs knobs = {});
/// Builds a node's kernel again with other knobs. The new node can take its place.
BuiltKernel rebuild_kernel(const Node& node, Knobs knobs);
/// Whether all of a region's anchors would run in the same tiles.
bool shares_tiles(Region region);

}  // namespace ingot::plan
