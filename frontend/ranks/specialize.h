#pragma once

#include <functional>

#include "frontend/onnx/model.h"
#include "frontend/scope.h"

namespace ingot::frontend {

/// Converts a node whose operands each have one rank, and adds its outputs to the scope.
using NodeConverter = std::function<void(const OnnxNode&, Scope&)>;

/// Converts a graph's nodes. From one that reads a tensor of several possible ranks, they are converted once
/// for each rank, in the sides of a branch, until the ranks meet again. A rank for which a node has a fault
/// is left to fail the run.
void convert_nodes(const OnnxGraph& graph, Scope& scope, const NodeConverter& convert);

}  // namespace ingot::frontend
