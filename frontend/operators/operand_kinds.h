#pragma once

#include "frontend/call.h"

namespace ingot::frontend {

/// Throws Error if a node gives strings or a map to a converter that is written for tensors of numbers.
void check_operand_kinds(const Call& call);

}  // namespace ingot::frontend
