#pragma once

#include <string>
#include <vector>

#include "tir/ir/stmt.h"

namespace ingot::plan {

/// The buffers of a lowered program that are only ever stored to one element at a time, and that take a
/// quarter or more of its stores by a guess at its sizes. Those are where a slow kernel's time is likely to
/// go.
std::vector<std::string> find_scalar_work(const tir::Function& lowered);

}  // namespace ingot::plan
