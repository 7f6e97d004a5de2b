#pragma once

#include <cstddef>
#include <functional>

namespace ingot::runtime {

/// A parallel loop of the host program's own thread pool. It calls `step(context, index)` for each index
/// below `count`, on the calling thread and on as many others as it likes, and returns when all have
/// returned.
using ThreadLender =
    std::function<void(size_t count, void (*step)(void* context, size_t index), void* context)>;

}  // namespace ingot::runtime
