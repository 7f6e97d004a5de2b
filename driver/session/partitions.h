#pragma once

// Shares a model out between Ingot and a host runtime that runs whatever Ingot leaves.

#include <map>
#include <string>
#include <vector>

#include "frontend/onnx/model.h"

namespace ingot::driver {

/// By the position of a node in the main graph: why it is left to the host.
using LeftNodes = std::map<size_t, std::string>;

struct PartitionOptions {
  /// Nodes that the caller rules out.
  LeftNodes left;
  /// Whether a partition may be compiled as late as its first run, when the ranks of its inputs are known.
  bool may_compile_late = true;
  /// Whether to take a few cheap nodes between the host's, though calling Ingot costs more than they gain.
  bool takes_slivers = false;
  /// Whether the host passes a partition the values that only the bodies of its nodes read.
  bool may_capture = true;
};

struct Partitioning {
  /// The positions of each partition's nodes. No path leads out of one and back in, only plain tensors go in
  /// and out, and there are as few as that allows.
  std::vector<std::vector<size_t>> partitions;
  LeftNodes left;
  /// What is known of each value of the main graph. The model's own word may be stale.
  std::map<std::string, frontend::OnnxType> types;
};

/// It goes by the importer's dry run. The model has no local functions, and its nodes have different names.
Partitioning partition_model(const frontend::OnnxModel& model, const PartitionOptions& options = {});

/// Why the host must run a node, as far as its operator and those in its bodies tell. Empty if they do not.
std::string reason_to_leave(const frontend::OnnxNode& node, const frontend::Opsets& opsets);

}  // namespace ingot::driver
