#pragma once

#include <optional>

#include "graph/ir/operator.h"

namespace ingot::graph {

/// Returns the requirement, simplified, if only a run can tell whether it holds. Throws its message as an
/// Error if it cannot hold.
std::optional<Requirement> settle(Requirement requirement);

}  // namespace ingot::graph
