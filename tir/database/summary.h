#pragma once

#include "tir/database/database.h"

namespace ingot::tir {

/// What a database holds for one kernel on one machine.
struct KernelSummary {
  std::string kernel;
  std::string name;
  Machine machine;
  int64_t trials = 0;
  int64_t failures = 0;
  /// For one call, and zero if every trial failed.
  double default_ms = 0;
  /// Those of the record that a compilation would follow. Without one: 1, and no knobs.
  double gain = 1;
  Settings knobs;
};

/// By machine, and then slowest first.
std::vector<KernelSummary> summarize(std::span<const Record> records);

/// Such as "algorithm.panel=32 product.rows=12".
std::string to_string(const Settings& settings);
/// A table for each machine.
std::string to_string(const std::vector<KernelSummary>& summaries, size_t width);

}  // namespace ingot::tir
