// Prints how many float32 GFLOP/s one core reaches when it does nothing but multiply and add in registers.
// It is the profiler's probe, which a benchmark builds for the instruction set that it compares with.

#include <algorithm>
#include <cstdio>

#include "runtime/platform/stopwatch.h"
#include "vm/profile/probes.h"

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
constexpr int kTrials = 1'000;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Probe = ingot::vm::Loops<Vector, kChains>;

}  // namespace

int main() {
  // The compiler can neither foresee the seed nor drop the result.
  volatile float seed = 0.5F;
  [[maybe_unused]] volatile float result = 0;
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const ingot::runtime::Stopwatch stopwatch;
    result = Probe::multiply_and_add(seed);
    best = std::max(best, Probe::kOperations / stopwatch.seconds() / 1e9);
  }
  std::printf("%.1f\n", best);
}
