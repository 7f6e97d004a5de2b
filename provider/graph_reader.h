#pragma once

#include "driver/session/partitions.h"
#include "provider/api.h"

namespace ingot::provider {

/// A graph of ONNX Runtime's as a model, which borrows its initializers and so must not outlive it. The
/// inputs are the values that its nodes read from outside, unless they are constants.
struct HostGraph {
  explicit HostGraph(Ort::ConstGraph graph);

  frontend::OnnxModel model;
  /// In the model's order.
  std::vector<Ort::ConstNode> nodes;
  /// Those that another provider has, or that cannot be read whole.
  driver::LeftNodes unavailable;
};

/// Whether the graph is the body of a node that could be taken whole, as far as its operators tell.
bool is_body_of_candidate(Ort::ConstGraph graph);

/// An omitted operand has an empty name.
std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values);

/// Those of a model's or an executable's inputs or outputs.
template <typename Parameter>
std::vector<std::string> names_of(const std::vector<Parameter>& parameters) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  return names;
}

}  // namespace ingot::provider
