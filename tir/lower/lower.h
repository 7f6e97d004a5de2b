#pragma once

#include <functional>
#include <string_view>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// Called with the name and the result of each lowering pass.
using PassObserver = std::function<void(std::string_view pass, const Function& result)>;

/// Turns a scheduled program into what the code generator takes: no blocks, flat buffers, explicit vectors,
/// and no loops left to unroll. A temporary that lives within one loop iteration becomes an Allocate there;
/// the others stay in `temporaries`. Parameters keep their order.
Function lower(const Function& function, const PassObserver& observer = nullptr);

}  // namespace ingot::tir
