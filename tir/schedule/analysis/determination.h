#pragma once

#include <vector>

#include "tir/schedule/analysis/space.h"

namespace ingot::tir {

/// Takes two iterations of a space that agree on all its values and on its `depth` outermost loops, and
/// returns the other loops on which they may still differ. It reads sums as numbers in a mixed radix, and
/// puts quotients back together with their remainders.
std::vector<Var> undetermined_loops(const Space& space, size_t depth);

}  // namespace ingot::tir
