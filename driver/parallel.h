#pragma once

#include <cstddef>
#include <functional>

namespace ingot::driver {

/// Calls `work` with each index below `count`, on all CPUs, and rethrows the exception of the lowest index
/// that had one. It is for work that takes milliseconds and differs too much to be shared out in ranges.
void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace ingot::driver
