#pragma once

#include "frontend/datum.h"
#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Whether exporters write this name for any size that they do not know. It ties no axes together.
bool is_placeholder(const std::string& dimension_name);

/// Adds a parameter for each input of a model's main graph, with the sizes that the options fix.
std::vector<Datum> declare_inputs(Builder& builder, const OnnxGraph& graph, const ImportOptions& options);

/// Adds the results. The shapes that the graph declares for them are ignored: they are often stale.
void declare_outputs(Builder& builder, const OnnxGraph& graph, const std::vector<Datum>& outputs);

}  // namespace ingot::frontend
