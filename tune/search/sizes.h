#pragma once

// The sizes at which a model with symbolic extents is tuned.

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "tune/tune.h"

namespace ingot::tune {

/// A value for each of a model's symbolic extents.
struct SizePoint {
  /// Evaluates a formula of the model's sizes. One that depends on data is guessed.
  int64_t evaluate(const tir::Expr& formula) const;

  /// Such as "batch=1 sequence=128".
  std::string label;
  std::map<std::string, int64_t> named;
  /// The sizes that stand for formulas of those.
  std::unordered_map<tir::Expr, int64_t> derived;
};

/// The lists that the user gave, and for the other symbols of the inputs what `ingot bench` assumes.
/// Throws Error for a name that the program lacks, or a value that is not positive.
SizeLists complete_sizes(SizeLists sizes, const vm::Program& program);

/// Every way to take one value from each list. Throws Error if there are too many to measure.
std::vector<SizePoint> combinations_of(const SizeLists& sizes, const std::vector<graph::Function>& functions);

}  // namespace ingot::tune
