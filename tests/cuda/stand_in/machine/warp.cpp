#include "tests/cuda/stand_in/machine/warp.h"

#include <algorithm>
#include <cstring>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/machine/global_memory.h"
#include "tests/cuda/stand_in/machine/global_races.h"
#include "tests/cuda/stand_in/machine/shared_memory.h"

namespace ingot::stand_in {
namespace {

/// Turns a generic address into one of the space that it points to.
void resolve(Space& space, uint64_t& address) {
  if (space != Space::Generic) return;
  space = static_cast<Space>(address >> 56);
  if (window_of(space) == 0) space = Space::Global;
  address -= window_of(space);
}

}  // namespace

void check_alignment(uint64_t address, uint32_t bytes) {
  if ((address & (bytes - 1)) != 0)
    stop(Status::MisalignedAddress, "misaligned access of {} bytes at {:#x}", bytes, address);
}

Warp::Warp(const Kernel& kernel, int index, GlobalMemory& global, GlobalRaces& races, SharedMemory& shared,
           std::span<const std::byte> arguments)
    : index(index),
      global(global),
      races(races),
      shared(shared),
      arguments_(arguments),
      local_bytes_(kernel.local.end()),
      local_(kWarpSize * local_bytes_),
      local_state_(local_.size()) {
  Register poison;
  poison.fill(kPoison);
  registers.assign(kernel.slots, poison);
  registers[kZero].fill(0);
  for (const auto& [slot, value] : kernel.constants) registers[slot].fill(value);
  for_lanes(kAllLanes, [&](int each) { registers[kLane][each] = each; });
}

Mask Warp::where(Slot predicate) const {
  Mask lanes = 0;
  for (int each = 0; each < kWarpSize; ++each)
    lanes |= static_cast<Mask>(registers[predicate][each] & 1) << each;
  return lanes;
}

void Warp::restart(const Kernel& kernel, Mask lanes) {
  live = lanes;
  copies.clear();
  for (const Region& variable : kernel.local.variables) {
    for_lanes(lanes, [&](int each) {
      std::fill_n(&local_state_[each * local_bytes_ + variable.start], variable.bytes, LocalByte::Unwritten);
    });
  }
}

std::byte* Warp::local(uint64_t address, uint32_t bytes, bool is_write) {
  const uint64_t own = lane * local_bytes_;
  for (uint64_t byte = address; byte - address < bytes; ++byte) {
    if (byte >= local_bytes_ || local_state_[own + byte] == LocalByte::OutOfBounds) {
      stop(Status::IllegalAddress, "out of bounds: {} bytes at {:#x} are in no variable of local memory",
           bytes, address);
    }
    if (!is_write && local_state_[own + byte] == LocalByte::Unwritten)
      stop(Status::LaunchFailed, "read of unwritten memory, at {:#x} of local memory", byte);
    local_state_[own + byte] = LocalByte::Written;
  }
  return &local_[own + address];
}

const std::byte* Warp::read(Space space, uint64_t address, uint32_t bytes) {
  check_alignment(address, bytes);
  resolve(space, address);
  if (space == Space::Shared) return shared.read(thread(), address, bytes);
  if (space == Space::Local) return local(address, bytes, false);
  if (space != Space::Parameter) return read_global(address, bytes);
  if (address > arguments_.size() || bytes > arguments_.size() - address)
    stop(Status::IllegalAddress, "out of bounds: {} bytes at {:#x} are in no parameter", bytes, address);
  return &arguments_[address];
}

const std::byte* Warp::read_global(uint64_t address, uint32_t bytes) {
  const std::byte* data = global.read(address, bytes);
  races.check(thread(), address, bytes, GlobalRaces::Access::Read);
  return data;
}

void Warp::write(Space space, uint64_t address, uint32_t bytes, const std::byte* data) {
  check_alignment(address, bytes);
  resolve(space, address);
  if (space == Space::Shared) return shared.write(thread(), address, bytes, data);
  if (space != Space::Global && space != Space::Local)
    stop(Status::IllegalAddress, "store to read-only memory");
  std::byte* destination = space == Space::Local ? local(address, bytes, true) : global.write(address, bytes);
  if (space == Space::Global) {
    const bool is_same = std::memcmp(destination, data, bytes) == 0;
    races.check(thread(), address, bytes,
                is_same ? GlobalRaces::Access::WriteOfSameValue : GlobalRaces::Access::Write);
  }
  std::memcpy(destination, data, bytes);
}

std::byte* Warp::update(Space space, uint64_t address, uint32_t bytes) {
  check_alignment(address, bytes);
  resolve(space, address);
  if (space == Space::Shared) return shared.update(thread(), address, bytes);
  if (space != Space::Global)
    stop(Status::IllegalAddress, "an atomic operation needs global or shared memory");
  global.read(address, bytes);
  races.check(thread(), address, bytes, GlobalRaces::Access::Atomic);
  return global.write(address, bytes);
}

}  // namespace ingot::stand_in
