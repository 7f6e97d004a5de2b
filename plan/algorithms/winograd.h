#pragma once

#include "graph/passes/passes.h"
#include "plan/algorithm.h"

namespace ingot::plan {

struct WinogradCost {
  /// The side of a tile of outputs, or zero if the direct way is the best.
  int64_t m = 0;
  double cycles = 0;
};

/// Gives nothing unless Winograd's algorithm could compute the draft's node.
std::optional<WinogradCost> best_winograd(const Draft& draft);

/// The weights that Winograd's algorithm must look into before it can be chosen, and the values that they are
/// computed from.
graph::ValueSet find_winograd_filters(const graph::Function& function);

}  // namespace ingot::plan
