#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

class GlobalMemory;
class GlobalRaces;
class SharedMemory;

/// What cvta adds to make a generic address. Global and constant addresses are generic as they are.
constexpr uint64_t window_of(Space space) {
  const bool has_window = space == Space::Shared || space == Space::Local || space == Space::Parameter;
  return has_window ? static_cast<uint64_t>(space) << 56 : 0;
}

/// Up to 32 threads: their registers and local memory, and their way to the other memories.
struct Warp {
  /// A cp.async that has not been waited for.
  struct Copy {
    int lane;
    uint64_t address;
    uint32_t bytes;
    /// How many groups its lane has committed since. At 0 it is in no group yet.
    uint32_t age;
  };
  enum class LocalByte : uint8_t { OutOfBounds, Unwritten, Written };

  Warp(const Kernel& kernel, int index, GlobalMemory& global, GlobalRaces& races, SharedMemory& shared,
       std::span<const std::byte> arguments);

  Register& operator[](Slot slot) { return registers[slot]; }
  /// The lanes in which a predicate holds.
  Mask where(Slot predicate) const;
  int thread() const { return index * kWarpSize + lane; }
  /// Forgets what the last block did.
  void restart(const Kernel& kernel, Mask lanes);

  // These act for `lane`, and check alignment, bounds, races and that what is read was written.
  const std::byte* read(Space space, uint64_t address, uint32_t bytes);
  void write(Space space, uint64_t address, uint32_t bytes, const std::byte* data);
  /// The source of an asynchronous copy, which may be a part of an aligned run.
  const std::byte* read_global(uint64_t address, uint32_t bytes);
  std::byte* update(Space space, uint64_t address, uint32_t bytes);

  int index;
  /// The lane that a fault is blamed on.
  int lane = 0;
  /// The lanes that exist and have not exited.
  Mask live = 0;
  std::vector<Register> registers;
  std::vector<Copy> copies;
  GlobalMemory& global;
  GlobalRaces& races;
  SharedMemory& shared;

 private:
  std::byte* local(uint64_t address, uint32_t bytes, bool is_write);

  std::span<const std::byte> arguments_;
  uint64_t local_bytes_;
  std::vector<std::byte> local_;
  std::vector<LocalByte> local_state_;
};

void check_alignment(uint64_t address, uint32_t bytes);

}  // namespace ingot::stand_in
