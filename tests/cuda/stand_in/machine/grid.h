#pragma once

#include <cstddef>
#include <vector>

#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

class GlobalMemory;

struct Launch {
  Extents grid;
  Extents block;
  uint32_t dynamic_shared_bytes;
  std::vector<std::byte> arguments;
  /// Whether to print how many bank conflicts there were.
  bool counts_conflicts = false;
};

inline uint64_t volume(const Extents& extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

/// Runs every block, one after another. Throws a Fault that names the kernel, the line and the thread.
void run_grid(const Kernel& kernel, const Launch& launch, GlobalMemory& memory);

}  // namespace ingot::stand_in
