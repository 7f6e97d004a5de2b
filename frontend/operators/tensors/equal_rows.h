#pragma once

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// All but the count have an element for each row, though fewer of the first and the third may mean anything.
struct RowGroups {
  /// Of each group.
  Value first_rows;
  /// Of each row.
  Value groups;
  Value sizes;
  Value count;
};

/// Groups the equal rows of a matrix. The groups are in ascending order, or else in that of their first rows.
RowGroups group_equal_rows(Builder& builder, const Value& rows, bool is_sorted);

}  // namespace ingot::frontend
