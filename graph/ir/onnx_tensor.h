#pragma once

// Where the tensors of the ONNX model are to be found in a graph that passes have rewritten.

#include "graph/ir/instructions.h"

namespace ingot::graph {

/// Picks elements out of others: the one at index i is at position `offset + sum(i * strides)`.
/// Transposes and slices are such. A reshape leaves the order as it is, and so needs none.
struct Stride {
  Shape shape;
  std::vector<Expr> strides;
  Expr offset = 0;
};

/// An output of an ONNX node. The graph node that holds this record computes its elements.
struct OnnxTensor {
  /// Counts in the model's order. Names will not do, since each subgraph has its own.
  uint32_t number = 0;
  std::string name;
  Origin node;
  Shape shape;
  /// Which output of the graph node has the elements.
  size_t output = 0;
  /// Applied to that output one after another, these give the elements in the tensor's own order.
  std::vector<Stride> path;
};

/// Shows its input to the VM's observer, with the values of some sizes. Added after legalization, it changes
/// no kernel.
struct Observe final : Instruction {
  Observe(uint32_t probe, std::vector<Expr> sizes) : probe(probe), sizes(std::move(sizes)) {}
  std::string name() const override { return "observe"; }
  bool has_effect() const override { return true; }

  uint32_t probe;
  std::vector<Expr> sizes;
};

}  // namespace ingot::graph
