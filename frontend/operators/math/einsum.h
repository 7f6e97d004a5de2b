#pragma once

#include "frontend/datum.h"

namespace ingot::frontend {

/// Evaluates an equation in Einstein's notation from left to right, with one matmul for each pair.
Value einsum(Builder& builder, std::string equation, const std::vector<Value>& inputs);

}  // namespace ingot::frontend
