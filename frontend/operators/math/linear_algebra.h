#pragma once

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// Square matrices with any dimensions before them, as [matrices, order, order].
Value square_matrices(Builder& builder, const Value& input);

}  // namespace ingot::frontend
