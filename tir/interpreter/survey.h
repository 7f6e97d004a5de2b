#pragma once

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// What can be told of a program without running it, to decide whether it needs the interpreter and whether
/// it can afford it.
struct Survey {
  /// At most this many elements are stored. A loop whose extent has no bound counts once.
  double stores = 0;
  /// Likewise the additions, subtractions, multiplications and divisions, leaving out those of indices.
  double arithmetic = 0;
  /// Whether every access and every axis is proven to be within its bounds.
  bool stays_in_bounds = true;
};

/// Takes a function with no symbolic sizes left.
Survey survey(const Function& function);

}  // namespace ingot::tir
