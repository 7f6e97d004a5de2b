#pragma once

#include "frontend/call.h"
#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Is told of a node that fails, and of what goes before the names in its function. It returns what stands in
/// for the node's outputs, any of which may be null.
using CarryOn = std::function<std::vector<Datum>(const Call&, const std::string& prefix, const Error&)>;

/// A tensor's type as ONNX would declare it. For anything else it declares nothing.
OnnxType onnx_type_of(const Datum& datum);

/// Converts the nodes of a model's main graph, given its inputs, and returns its outputs. Subgraphs and the
/// bodies of functions are converted where they are used. An Error names the node at fault,
/// unless there is a way to `carry_on`.
std::vector<Datum> import_nodes(Builder& builder, const OnnxModel& model, std::vector<Datum> inputs,
                                const ImportOptions& options, const CarryOn& carry_on = {});

}  // namespace ingot::frontend
