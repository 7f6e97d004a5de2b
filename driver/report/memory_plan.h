#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vm/bytecode/program.h"

namespace ingot::driver {

/// Where a function keeps its intermediate values, as its bytecode says.
struct MemoryPlan {
  struct Block {
    /// Those of constant size lie in the arena, and the others in slots.
    std::optional<uint32_t> slot;
    int64_t offset = 0;
    /// Absent if only a run can tell.
    std::optional<int64_t> bytes;
    /// The positions of the first and last instructions that use it.
    size_t first = 0;
    size_t last = 0;
    /// The main ONNX node of the first kernel that uses it, or else that kernel's name.
    std::string owner;
  };

  int64_t arena_bytes = 0;
  size_t slots = 0;
  std::vector<Block> blocks;
};

MemoryPlan find_memory_plan(const vm::Program& program, const vm::Function& function);

/// A table of each function's blocks.
std::string memory_plan(const vm::Program& program, size_t width);

/// The register of the arena: the first that a function reserves.
std::optional<vm::BufferRegister> arena_of(const vm::Function& function);

}  // namespace ingot::driver
