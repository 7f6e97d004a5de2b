#pragma once

// The one answer to "can Ingot take this model?", for `ingot inspect` and for whoever shares a model out
// among several runtimes.

#include <string>
#include <vector>

#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

struct NodeVerdict {
  /// As errors name it: in a local function, after the names of the calls.
  graph::Origin node;
  /// With its domain, unless that is the default one.
  std::string qualified_type;
  /// The node of the main graph whose body holds it; or if it is in the main graph, its own name.
  std::string outermost;
  std::string reason;
};

struct Support {
  bool is_complete() const { return faults.empty() && refused.empty(); }

  /// What is wrong with the model but with none of its nodes: its opset, an input, an initializer.
  std::vector<std::string> faults;
  /// In the model's order.
  std::vector<NodeVerdict> refused;
  /// Nodes that could not be tried, as they use a value that a fault or a refusal has left without a type.
  std::vector<NodeVerdict> unchecked;
};

/// A dry run of `import_onnx`, which is complete exactly if that succeeds. It carries on past a node that is
/// refused, whose outputs get the types that the model declares or that ONNX infers.
Support query_support(OnnxModel model, const ImportOptions& options = {});

}  // namespace ingot::frontend
