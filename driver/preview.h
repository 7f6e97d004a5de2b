#pragma once

// Algorithms are chosen for nodes, before fusion, but records are about kernels. A preview links the two: it
// runs the rest of the graph passes ahead of time, without computing any weights.

#include "graph/ir/instructions.h"
#include "graph/passes/passes.h"

namespace ingot::driver {

struct PreviewedKernel {
  const graph::CallKernel& call() const { return *node.as<graph::CallKernel>(); }

  /// Its constant operands have the right types, and meaningless elements.
  graph::Node node;
  std::string hash;
  /// The positions of the function's nodes that went into it.
  std::vector<size_t> sources;
  /// The outputs of those whose algorithm has knobs, and is carried out here.
  std::vector<graph::Value> choices;
};

/// The calls of kernels that are left to the rules, in order, if the function's algorithms are selected with
/// these knobs. Those in the bodies of branches and loops are not among them.
std::vector<PreviewedKernel> preview_kernels(graph::Function function, const tir::Target& target,
                                             graph::NodeKnobs& knobs);

}  // namespace ingot::driver
