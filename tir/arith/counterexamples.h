#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "tir/arith/analyzer.h"

namespace ingot::tir {

/// A few values for every variable, which agree with all that an analyzer has been told. Most conditions that
/// the simplifier asks about are false, and fail at one of these. That is far quicker than a search for a
/// proof.
class Counterexamples {
 public:
  /// Whether the goal is negative at one of them.
  bool refute(const Polynomial& goal, const Analyzer& analyzer);

 private:
  /// What has no value, or is too large to be exact, is NaN.
  using Samples = std::array<double, 16>;

  Samples sample(const Polynomial& polynomial, const Analyzer& analyzer);
  const Samples& sample(const Expr& expr, const Analyzer& analyzer);
  Samples choose(const Expr& atom, const Analyzer& analyzer);

  std::unordered_map<Expr, Samples> samples_;
  /// Not negative for the samples that agree with the analyzer.
  std::optional<Samples> slack_;
};

}  // namespace ingot::tir
