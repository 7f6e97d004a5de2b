#pragma once

#include "frontend/operators/statements.h"

namespace ingot::frontend {

/// Whether one item comes before another, given their numbers. It must be a strict total order.
using Precedes = std::function<Expr(const Expr&, const Expr&)>;

/// Finds the first items among the numbers from 0 up to `count`, and puts them in order into the i64 row
/// `order[row..., :]`, which is no longer than `count`. It takes time in proportion to count * log(length).
Stmt sort_first(const Buffer& order, const Indices& row, const Expr& count, const Precedes& precedes);

/// Whether `left` is smaller than `right`, where NaN is above every number; or if they tie, `tie`.
Expr is_before(const Expr& left, const Expr& right, const Expr& tie);

}  // namespace ingot::frontend
