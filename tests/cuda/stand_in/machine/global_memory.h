#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace ingot::stand_in {

/// Device memory, which knows the bounds of each allocation and which of its bytes have been written.
///
/// An address is no valid host pointer, and is aligned to 256 bytes and no more. Each allocation has a range
/// of 2^40 addresses that is never used again, so a stray or stale pointer cannot land in another.
class GlobalMemory {
 public:
  uint64_t allocate(size_t bytes);
  /// Throws unless the address is the start of a live allocation.
  void release(uint64_t address);
  void release_all();
  size_t bytes_in_use() const { return bytes_in_use_; }

  /// Throws unless all the bytes are in one allocation.
  void check_bounds(uint64_t address, size_t bytes);
  /// Also throws if any has never been written.
  const std::byte* read(uint64_t address, size_t bytes);
  /// Counts the bytes as written, and returns them for the caller to fill.
  std::byte* write(uint64_t address, size_t bytes);
  /// What was unwritten in the source becomes unwritten in the destination.
  void copy(uint64_t destination, uint64_t source, size_t bytes);

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Allocation {
    size_t bytes;
    std::unique_ptr<std::byte[], Free> data;
    /// A bit for each byte.
    std::unique_ptr<uint64_t[], Free> written;
  };
  struct Place {
    std::byte* data;
    uint64_t* written;
    uint64_t offset;
  };

  Place locate(uint64_t address, size_t bytes);

  std::vector<Allocation> allocations_;
  size_t bytes_in_use_ = 0;
};

}  // namespace ingot::stand_in
