#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "runtime/device.h"

namespace ingot::runtime {

/// A block of device memory that only grows, so that repeated work stops allocating.
class Storage {
 public:
  /// Makes room for `bytes`. Growth loses the contents.
  std::byte* reserve(Device& device, size_t bytes) {
    if (!block_ || bytes > capacity_) {
      // Sizes that creep up, as in decoding, must not allocate at every step.
      const size_t capacity = std::max(bytes, capacity_ + capacity_ / 2);
      if (block_) device.synchronize();  // Work in its queue may still use the old block.
      *this = {};
      block_ = device.allocate(capacity);
      capacity_ = capacity;
    }
    return block_.get();
  }

  const std::shared_ptr<std::byte>& block() const { return block_; }
  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> block_;
  size_t capacity_ = 0;
};

}  // namespace ingot::runtime
