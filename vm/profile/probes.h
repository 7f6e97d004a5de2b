#pragma once

// Loops that show the most that a core can compute and read. Build them with products and sums allowed to
// fuse.

#include <cstddef>

namespace ingot::vm {

inline constexpr int kSteps = 100'000;

/// The loops for one width of vector. Their results depend on all their work, which keeps it from being
/// optimised away. `kChains` independent sums hide the latency of every unit, and still fit the registers.
template <typename Vector, int kChains>
struct Loops {
  static constexpr double kOperations = 2.0 * kSteps * kChains * sizeof(Vector) / sizeof(float);

  [[gnu::always_inline]] static float multiply_and_add(float seed) {
    const Vector factor = Vector{} + seed;
    Vector sums[kChains];
#pragma GCC unroll 24
    for (int chain = 0; chain < kChains; ++chain) sums[chain] = factor + static_cast<float>(chain);
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
      for (int chain = 0; chain < kChains; ++chain) sums[chain] = sums[chain] * factor + factor;
    }
    return total(sums);
  }

  [[gnu::always_inline]] static float read(const std::byte* block, size_t bytes) {
    constexpr int kSums = 8;
    Vector sums[kSums] = {};
    for (const std::byte* end = block + bytes; block < end; block += sizeof sums) {
#pragma GCC unroll 8
      for (int i = 0; i < kSums; ++i) sums[i] += reinterpret_cast<const Vector*>(block)[i];
    }
    return total(sums);
  }

  template <int kCount>
  [[gnu::always_inline]] static float total(const Vector (&sums)[kCount]) {
    Vector sum{};
#pragma GCC unroll 24
    for (int i = 0; i < kCount; ++i) sum += sums[i];
    float result = 0;
    for (size_t lane = 0; lane < sizeof sum / sizeof result; ++lane) result += sum[lane];
    return result;
  }
};

}  // namespace ingot::vm
