#pragma once

// Operators of the user's own. docs/custom-operators.md is the guide.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/ops/host_call.h"
#include "runtime/host/function.h"

namespace ingot::frontend {

/// A node of a model, as a custom operator sees it.
struct CustomNode {
  std::string name;
  /// The version of its domain that the model imports.
  int opset = 0;
  /// One that is omitted is null.
  std::vector<graph::Value> inputs;
  size_t output_count = 0;
  HostAttributes attributes;
  /// The attributes that are tensors.
  std::map<std::string, Tensor> tensors;
};

/// Adds what a node computes to the graph, and returns its outputs. It throws Error for a node that is not
/// valid, and may be called more than once for a node.
using CustomConverter = std::function<std::vector<graph::Value>(graph::Builder&, const CustomNode&)>;
/// Gives the types of a node's outputs. An extent is a formula of the inputs' extents, or
/// `graph::any_extent()` if it depends on data.
using ShapeRule = std::function<std::vector<graph::TensorType>(const CustomNode&)>;

/// Teaches all later compilations in this process an operator. It replaces an earlier one of that name, and
/// null removes that. Throws Error for ONNX's own domain, and for an operator that is built in.
void register_operator(const std::string& domain, const std::string& name, CustomConverter converter);
/// The same for one that calls `function`, which this registers as the host function "domain.name".
void register_host_operator(const std::string& domain, const std::string& name, ShapeRule shapes,
                            HostFunction function);

}  // namespace ingot::frontend

namespace ingot {
using frontend::CustomNode;
using frontend::register_host_operator;
using frontend::register_operator;
}  // namespace ingot
