#pragma once

#include <map>
#include <string>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// Values of a function's sizes, by name.
using SizeValues = std::map<std::string, int64_t>;

/// Replaces some of a function's sizes with constants. Throws Error for a name that is none of them.
Function specialize(const Function& function, const SizeValues& values);

}  // namespace ingot::tir
