#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vm/profile/profile_groups.h"

namespace ingot::driver {

/// Two profiles, group by group. Grouped by node, they line up even where their kernels differ.
struct Comparison {
  struct Row {
    double change_ms() const { return after_ms.value_or(0) - before_ms.value_or(0); }

    std::string name;
    /// Absent from the profile that has no such group.
    std::optional<double> before_ms;
    std::optional<double> after_ms;
  };

  vm::Grouping grouping;
  /// Of a whole inference.
  double before_ms = 0;
  double after_ms = 0;
  /// The largest change first.
  std::vector<Row> rows;
  /// How the conditions differed, such as "threads: 1 before, 2 after".
  std::vector<std::string> differences;
};

Comparison compare_profiles(const vm::Profile& before, const vm::Profile& after, vm::Grouping grouping = {});

std::string comparison_table(const Comparison& comparison, size_t width);

}  // namespace ingot::driver
