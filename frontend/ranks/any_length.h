#pragma once

#include "frontend/call.h"

namespace ingot::frontend {

using CallConverter = std::function<std::vector<Datum>(const Call&)>;

/// Converts a node. If it needs the length of a shape, of axes or the like, and only a run can tell that, it
/// is converted once for each length, in the sides of a branch.
std::vector<Datum> convert_for_any_length(const Call& call, const CallConverter& convert);

}  // namespace ingot::frontend
