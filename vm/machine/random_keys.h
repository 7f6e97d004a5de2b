#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace ingot::vm {

/// Gives the keys from which kernels make random numbers. Any number of machines may share one, and then no
/// two of their runs get the same numbers.
class RandomKeys {
 public:
  /// With a `seed`, nodes that have none of their own repeat too.
  explicit RandomKeys(std::optional<uint64_t> seed = std::nullopt) : seed_(seed) {}

  /// For a node with a seed, which its kernel mixes in: how many such keys there have been.
  int64_t next_seeded() { return seeded_count_++; }
  /// For a node with none.
  int64_t next_unseeded();

 private:
  std::optional<uint64_t> seed_;
  std::atomic<int64_t> seeded_count_ = 0;
  std::atomic<uint64_t> unseeded_count_ = 0;
};

}  // namespace ingot::vm
