#pragma once

#include "frontend/operators/common.h"

namespace ingot::frontend {

const Sequence& sequence_input(const Call& call, size_t index);

// A position is counted from the front, and is in range.

Datum item_at(Builder& builder, const Sequence& sequence, const Expr& position);
Sequence insert_item(Builder& builder, const Sequence& sequence, const Datum& item, const Expr& position);

}  // namespace ingot::frontend
