#pragma once

#include "frontend/call.h"

namespace ingot::frontend {

/// Whether a user has registered an operator of this qualified type.
bool is_custom(const std::string& type);
/// Whether a user has registered any at all.
bool has_custom_operators();
/// Whether a model has a node of any such operator.
bool uses_custom_operators(const OnnxModel& model);
Results convert_custom(const Call& call);

}  // namespace ingot::frontend
