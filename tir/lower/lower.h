#pragma once

#include <functional>
#include <string_view>

#include "tir/ir/stmt.h"
#include "tir/target/target.h"

namespace ingot::tir {

/// Called with the name and the result of each lowering pass.
using PassObserver = std::function<void(std::string_view pass, const Function& result)>;

/// Turns a scheduled program into what the code generator takes: no blocks, flat buffers, explicit vectors,
/// and no loops left to unroll. A temporary that lives within one loop iteration becomes an Allocate there;
/// the others stay in `temporaries`. Parameters keep their order.
Function lower(const Function& function, const PassObserver& observer = nullptr);

/// The same for a CPU. For a GPU, the body becomes a sequence of kernels and nothing else: what is bound to
/// no GPU axis runs in one thread. Throws Error if a kernel exceeds the GPU's limits.
Function lower(const Function& function, const Target& target, const PassObserver& observer = nullptr);

}  // namespace ingot::tir
