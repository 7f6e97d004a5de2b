#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace ingot::frontend {

struct OnnxModel;
struct OnnxType;

/// What the import made of an ONNX node. Those of a subgraph are Unreached until they are converted.
enum class NodeOutcome : uint8_t { Unreached, Inlined, Constant, Converted };

struct ImportOptions {
  /// Fixes the shapes of inputs, by name.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Fixes symbolic extents, by name.
  std::map<std::string, int64_t> dims;
  /// Fills in `graph::Node::tensors`.
  bool track_tensors = false;
  /// Told of every node, perhaps more than once.
  std::function<void(const graph::Origin&, NodeOutcome)> on_node;
  /// Symbolic extents whose axes need not have one size, though they have one name.
  std::set<std::string> untied;
  /// Told of each tensor that is taken from the model. It may lie in a data file that is mapped.
  std::function<void(const Tensor&)> on_tensor;
  /// Told the type of each tensor that a node of the main graph gives, perhaps once for each rank that it may
  /// have. Extents that must be equal have one name.
  std::function<void(const std::string& name, const OnnxType&)> on_value;
};

/// Translates an ONNX model to graph IR. Throws Error if the model or the options are at fault.
graph::Function import_onnx(const std::string& path, const ImportOptions& options = {});
/// The same for a serialised ModelProto, which cannot have external data.
graph::Function import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {});
/// The same for a model that has been loaded.
graph::Function import_onnx(OnnxModel model, const ImportOptions& options = {});

/// An operator that a model uses and that Ingot lacks.
struct MissingOperator {
  /// With its domain, unless that is the default one: "StringSplit", "com.microsoft.MoE".
  std::string name;
  int opset = 0;
  size_t node_count = 0;
  std::string first_node;
};

/// What a model declares about itself.
struct ModelSummary {
  struct Parameter {
    std::string name;
    /// Such as "f32[batch, 384]".
    std::string type;
  };

  std::string producer;
  /// By domain, where the default one is "ai.onnx".
  std::map<std::string, int> opsets;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  /// How many nodes use each operator, those in subgraphs and local functions included.
  std::map<std::string, size_t> operators;
  std::vector<MissingOperator> missing;
};

/// Describes a model without importing it or opening its external data.
ModelSummary summarize_onnx(const std::string& path);

/// Such as `StringSplit (opset 20): node "split" and 2 more`.
std::string to_string(const MissingOperator& missing);

}  // namespace ingot::frontend
