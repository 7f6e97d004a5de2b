#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "runtime/core/device.h"

namespace ingot::runtime {

/// A block of device memory that only grows, so that repeated work stops allocating.
class Storage {
 public:
  /// Makes room for `bytes`. Growth loses the contents.
  std::byte* reserve(Device& device, size_t bytes) {
    if (!block_ || bytes > capacity_) grow(device, bytes);
    return block_.get();
  }

  const std::shared_ptr<std::byte>& block() const { return block_; }
  size_t capacity() const { return capacity_; }

 private:
  void grow(Device& device, size_t bytes) {
    // Sizes that creep up, as in decoding, must not allocate at every step.
    const size_t roomy = std::max(bytes, capacity_ + capacity_ / 2);
    if (block_) device.synchronize();  // Work in its queue may still use the old block.
    *this = {};
    try {
      block_ = device.allocate(roomy);
      capacity_ = roomy;
    } catch (const Error&) {
      if (roomy == bytes) throw;
      block_ = device.allocate(bytes);  // A run must not fail for want of room to spare.
      capacity_ = bytes;
    }
  }

  std::shared_ptr<std::byte> block_;
  size_t capacity_ = 0;
};

}  // namespace ingot::runtime
