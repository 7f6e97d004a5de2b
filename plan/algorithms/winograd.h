#pragma once

#include "graph/passes/passes.h"

namespace ingot::plan {

/// The weights that Winograd's algorithm must look into before it can be chosen, and the values that they are
/// computed from.
graph::ValueSet find_winograd_filters(const graph::Function& function);

}  // namespace ingot::plan
