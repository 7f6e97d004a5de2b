#include "vm/profile/roofline.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/interruption.h"
#include "runtime/cpu/cpu_features.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/stopwatch.h"
#include "vm/profile/probes.h"

namespace ingot::vm {
namespace {

constexpr size_t kSmallestShare = size_t{16} << 10;
constexpr size_t kLargestBlock = size_t{256} << 20;
/// What a thread reads in one trial at least, so that starting it costs next to nothing.
constexpr size_t kBytesPerTrial = size_t{16} << 20;

struct Probes {
  double operations;
  float (*multiply_and_add)(float);
  float (*read)(const std::byte*, size_t);
};

using Vector4 = float __attribute__((vector_size(16)));

#if defined(__x86_64__)
using Vector8 = float __attribute__((vector_size(32)));
using Vector16 = float __attribute__((vector_size(64)));
using Baseline = Loops<Vector4, 12>;
using Avx2 = Loops<Vector8, 12>;
using Avx512 = Loops<Vector16, 24>;

[[gnu::target("avx2,fma")]] float multiply_avx2(float seed) { return Avx2::multiply_and_add(seed); }
[[gnu::target("avx2,fma")]] float read_avx2(const std::byte* block, size_t bytes) {
  return Avx2::read(block, bytes);
}
[[gnu::target("avx512f")]] float multiply_avx512(float seed) { return Avx512::multiply_and_add(seed); }
[[gnu::target("avx512f")]] float read_avx512(const std::byte* block, size_t bytes) {
  return Avx512::read(block, bytes);
}
#else
using Baseline = Loops<Vector4, 24>;
#endif

Probes widest_probes() {
#if defined(__x86_64__)
  using runtime::host_has_feature;
  if (host_has_feature("avx512f")) return {Avx512::kOperations, multiply_avx512, read_avx512};
  if (host_has_feature("avx2") && host_has_feature("fma"))
    return {Avx2::kOperations, multiply_avx2, read_avx2};
#endif
  return {Baseline::kOperations, Baseline::multiply_and_add, Baseline::read};
}

/// The least time in which every thread does `work(share)`. Trials are short, so that some are undisturbed.
template <typename Work>
double best_seconds(runtime::ThreadPool& pool, int trials, const Work& work) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    runtime::check_interruption();
    const runtime::Stopwatch stopwatch;
    pool.parallel_for(pool.size(), [&](int, int64_t begin, int64_t end) {
      for (int64_t share = begin; share < end; ++share) work(share);
    });
    best = trial == 0 ? stopwatch.seconds() : std::min(best, stopwatch.seconds());
  }
  return best;
}

}  // namespace

double Roofline::gb_per_second(double bytes) const {
  double found = bandwidths.empty() ? 0 : bandwidths[0].gb_per_second;
  for (const Bandwidth& level : bandwidths) {
    if (level.bytes <= bytes) found = level.gb_per_second;
  }
  return found;
}

Roofline measure_roofline(int threads, double largest_bytes) {
  // Calls through a volatile are neither merged nor dropped.
  const volatile Probes probes = widest_probes();
  runtime::ThreadPool pool(threads);
  const auto shares = static_cast<size_t>(pool.size());
  Roofline roofline;
  roofline.gflops = probes.operations * pool.size() / 1e9 /
                    best_seconds(pool, 100, [&](size_t) { probes.multiply_and_add(0.5F); });

  size_t largest_share = kSmallestShare;
  while (static_cast<double>(2 * largest_share * shares) <= std::min<double>(largest_bytes, kLargestBlock))
    largest_share *= 2;
  const std::shared_ptr<std::byte> block = runtime::allocate_host(largest_share * shares);
  std::memset(block.get(), 0, largest_share * shares);  // Pages that were never written are all one page.
  for (size_t bytes = kSmallestShare; bytes <= largest_share; bytes *= 2) {
    const size_t passes = std::max<size_t>(kBytesPerTrial / bytes, 1);
    const double seconds = best_seconds(pool, passes > 1 ? 10 : 4, [&](size_t share) {
      for (size_t pass = 0; pass < passes; ++pass) probes.read(block.get() + share * bytes, bytes);
    });
    const auto total = static_cast<double>(bytes * shares);
    roofline.bandwidths.push_back({total, total * static_cast<double>(passes) / seconds / 1e9});
  }
  return roofline;
}

}  // namespace ingot::vm
