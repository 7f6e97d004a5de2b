#pragma once

#include <cstddef>
#include <memory>

namespace ingot::runtime {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;
inline constexpr size_t kHugePageBytes = size_t{2} << 20;

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Uninitialised host memory that starts on a multiple of `kAlignment` and has `kAlignment` spare bytes at
/// its end. A large block asks for huge pages, which spare a kernel most of its TLB misses.
/// Throws an Error if there is not enough memory.
std::shared_ptr<std::byte> allocate_host(size_t bytes);

/// Inaccessible address space that starts on a huge-page boundary, for the caller to map memory into.
/// All of it is unmapped with the last reference. Null if there is no room.
std::shared_ptr<std::byte> reserve_address_space(size_t bytes);

}  // namespace ingot::runtime
