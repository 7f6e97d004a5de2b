#include "tests/cuda/stand_in/machine/global_memory.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {
namespace {

constexpr uint64_t kFirstRange = uint64_t{1} << 62;
constexpr int kRangeBits = 40;

uint64_t index_of(uint64_t address) { return (address - kFirstRange) >> kRangeBits; }
/// In the middle of its range, so that a negative offset still names the allocation.
uint64_t start_of(uint64_t index) { return kFirstRange + ((2 * index + 1) << (kRangeBits - 1)) + 256; }

/// Calls `visit` with the index of each word of a bit set that holds some of a range, and with those bits.
template <typename Visit>
void for_words(uint64_t first, uint64_t count, Visit visit) {
  while (count > 0) {
    const uint64_t here = std::min(count, 64 - first % 64);
    visit(first / 64, ~uint64_t{0} >> (64 - here) << first % 64);
    first += here;
    count -= here;
  }
}

}  // namespace

uint64_t GlobalMemory::allocate(size_t bytes) {
  // The pages of a large calloc cost nothing until they are touched.
  Allocation allocation{bytes};
  allocation.data.reset(static_cast<std::byte*>(std::calloc(bytes + 1, 1)));
  allocation.written.reset(static_cast<uint64_t*>(std::calloc(bytes / 64 + 1, sizeof(uint64_t))));
  if (!allocation.data || !allocation.written)
    stop(Status::OutOfMemory, "the host has no room for {} bytes of device memory", bytes);
  allocations_.push_back(std::move(allocation));
  bytes_in_use_ += bytes;
  return start_of(allocations_.size() - 1);
}

void GlobalMemory::release(uint64_t address) {
  const uint64_t index = index_of(address);
  if (index >= allocations_.size() || address != start_of(index) || !allocations_[index].data)
    stop(Status::InvalidValue, "{:#x} is not the start of a live allocation", address);
  bytes_in_use_ -= allocations_[index].bytes;
  allocations_[index] = {};
}

void GlobalMemory::release_all() {
  for (Allocation& allocation : allocations_) allocation = {};
  bytes_in_use_ = 0;
}

inline GlobalMemory::Place GlobalMemory::locate(uint64_t address, size_t bytes) {
  const uint64_t index = index_of(address);
  if (index >= allocations_.size())
    stop(Status::IllegalAddress, "out of bounds: {:#x} is in no allocation of global memory", address);
  const Allocation& allocation = allocations_[index];
  if (!allocation.data) stop(Status::IllegalAddress, "{:#x} is in global memory that was freed", address);
  const uint64_t offset = address - start_of(index);
  if (offset > allocation.bytes || bytes > allocation.bytes - offset) {
    stop(Status::IllegalAddress, "out of bounds: {} bytes at offset {} of a global allocation of {} bytes",
         bytes, static_cast<int64_t>(offset), allocation.bytes);
  }
  return {&allocation.data[offset], allocation.written.get(), offset};
}

void GlobalMemory::check_bounds(uint64_t address, size_t bytes) { locate(address, bytes); }

const std::byte* GlobalMemory::read(uint64_t address, size_t bytes) {
  const Place place = locate(address, bytes);
  for_words(place.offset, bytes, [&](uint64_t word, uint64_t bits) {
    if (const uint64_t missing = bits & ~place.written[word]) {
      stop(Status::LaunchFailed, "read of unwritten memory, at offset {} of a global allocation of {} bytes",
           word * 64 + std::countr_zero(missing), allocations_[index_of(address)].bytes);
    }
  });
  return place.data;
}

std::byte* GlobalMemory::write(uint64_t address, size_t bytes) {
  const Place place = locate(address, bytes);
  for_words(place.offset, bytes, [&](uint64_t word, uint64_t bits) { place.written[word] |= bits; });
  return place.data;
}

void GlobalMemory::copy(uint64_t destination, uint64_t source, size_t bytes) {
  if (destination != source && destination < source + bytes && source < destination + bytes)
    stop(Status::LaunchFailed, "the source and the destination of a copy of {} bytes overlap", bytes);
  const Place from = locate(source, bytes);
  const Place to = locate(destination, bytes);
  if (destination == source) return;
  std::memcpy(write(destination, bytes), from.data, bytes);
  for_words(from.offset, bytes, [&](uint64_t word, uint64_t bits) {
    for (uint64_t missing = bits & ~from.written[word]; missing != 0; missing &= missing - 1) {
      const uint64_t bit = word * 64 + std::countr_zero(missing) - from.offset + to.offset;
      to.written[bit / 64] &= ~(uint64_t{1} << bit % 64);
    }
  });
}

}  // namespace ingot::stand_in
