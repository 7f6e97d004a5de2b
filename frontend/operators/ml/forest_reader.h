#pragma once

// Reads the trees of a node, for features of f32 or f64. A malformed ensemble throws Error.

#include "frontend/call.h"
#include "graph/ops/trees.h"

namespace ingot::frontend {

/// The form of TreeEnsembleClassifier and TreeEnsembleRegressor, in which splits and leaves have ids. The
/// attributes of the votes start with `prefix`, which is "class" or "target".
graph::Forest read_forest_by_ids(const Call& call, DType dtype, const std::string& prefix, int64_t targets);

/// The form of TreeEnsemble, in which they have positions.
graph::Forest read_forest_by_positions(const Call& call, DType dtype, int64_t targets);

/// A list of floats that may instead be the tensor NAME_as_tensor.
std::vector<double> numbers_or_tensor(const Call& call, const std::string& name);

}  // namespace ingot::frontend
