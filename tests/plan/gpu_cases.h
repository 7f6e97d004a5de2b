#pragma once

#include "tests/graph/support.h"

namespace ingot::graph {

struct GpuCase {
  std::string name;
  std::function<Value(Sketch&)> build;
  /// Parts of the lowered kernels' text, or of the names of their knobs, which say what rule took them.
  std::vector<std::string> lines;
  std::string target = "cuda:sm_80";
  std::optional<double> tolerance;
};

inline void PrintTo(const GpuCase& each, std::ostream* stream) { *stream << each.name; }

/// Small graphs with one result, which between them reach every rule for GPUs, with partial tiles and
/// symbolic extents.
std::vector<GpuCase> gpu_cases();

}  // namespace ingot::graph
