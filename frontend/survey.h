#pragma once

// What can be told of a model without converting any of it.

#include "frontend/import.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Counts the operators of every graph that the model can reach, and lists those that we lack.
void survey_operators(const OnnxModel& model, ModelSummary& summary);

/// Whether its operator is built in, a function of the standard's, or registered by the user.
bool is_supported(const OnnxNode& node, int opset);

/// Why no node of this operator can be imported: "X is not supported", or more for one that only ONNX Runtime
/// could have written.
std::string explain_missing(const std::string& name);

/// Throws one Error that lists every operator that we lack, or says that the opset is too new.
void require_supported(const OnnxModel& model);

/// The nodes of the model and its subgraphs, with the body of a function counted at each call. It reads each
/// body once, and throws Error past the limits on nodes and nesting.
size_t count_expanded_nodes(const OnnxModel& model);

}  // namespace ingot::frontend
