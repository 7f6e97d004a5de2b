#pragma once

#include "frontend/datum.h"
#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Adds a parameter for each input of a model's main graph, with the sizes that the options fix.
std::vector<Datum> declare_inputs(Builder& builder, const OnnxGraph& graph, const ImportOptions& options);

/// Adds the results. The shapes that the graph declares for them are ignored: they are often stale.
void declare_outputs(Builder& builder, const OnnxGraph& graph, const std::vector<Datum>& outputs);

}  // namespace ingot::frontend
