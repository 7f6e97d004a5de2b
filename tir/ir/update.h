#pragma once

#include <optional>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// A store of the form `B[i] = op(B[i], term)`, where the order of the terms does not matter and `term` does
/// not read `B`. Such updates can be gathered in partial results.
struct Update {
  Op op;
  Expr term;
  /// The term that changes nothing.
  Expr identity;
};

/// The term that an operation leaves a value unchanged by, or null if its terms cannot be reordered.
Expr identity_of(Op op, DType dtype);

std::optional<Update> as_update(const Store& store);

}  // namespace ingot::tir
