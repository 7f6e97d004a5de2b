#pragma once

#include "frontend/datum.h"

namespace ingot::frontend {

/// Joins tensors of which one that adds nothing need not fit the others, as in ONNX Runtime and PyTorch. A
/// negative axis counts from the end.
Value concat_skipping_empty(Builder& builder, std::vector<Value> operands, int64_t axis);

}  // namespace ingot::frontend
