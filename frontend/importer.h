#pragma once

#include "frontend/datum.h"
#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Converts the nodes of a model's main graph, given its inputs, and returns its outputs. Subgraphs and the
/// bodies of functions are converted where they are used. An Error names the node at fault.
std::vector<Datum> import_nodes(Builder& builder, const OnnxModel& model, std::vector<Datum> inputs,
                                const ImportOptions& options);

}  // namespace ingot::frontend
