// Prints how many float32 GFLOP/s one core reaches when it does nothing but multiply and add in registers.
// The benchmark builds it for the machine that it runs on, with contraction into FMA instructions allowed.

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

// Enough independent chains to hide the latency of every FMA unit, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif

// Many short trials, so that some are never interrupted.
constexpr int kSteps = 100'000;
constexpr int kTrials = 1'000;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

// The compiler can neither fold what it reads from here nor drop what it writes.
volatile float opaque = 0.5F;

void multiply_and_add() {
  const Vector factor = Vector{} + opaque;
  Vector sums[kChains];
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < kChains; ++chain) sums[chain] = sums[chain] * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) opaque = sum[lane];
  }
}

}  // namespace

int main() {
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    multiply_and_add();
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * kLanes * kChains * kSteps / elapsed.count());
  }
  std::printf("%.1f\n", best);
}
