#include "vm/benchmark.h"

#include <algorithm>
#include <cmath>

#include "runtime/platform/stopwatch.h"

namespace ingot::vm {
namespace {

using runtime::Stopwatch;

constexpr int kMostWarmUpRuns = 5;
constexpr double kMostWarmUpSeconds = 0.2;

}  // namespace

double quantile(std::vector<double>& samples, double fraction) {
  INGOT_ASSERT(!samples.empty(), "there are no samples");
  const double position = fraction * static_cast<double>(samples.size() - 1);
  const auto below = samples.begin() + static_cast<ptrdiff_t>(position);
  std::nth_element(samples.begin(), below, samples.end());
  if (below + 1 == samples.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, samples.end()), position - std::floor(position));
}

Latency benchmark(VirtualMachine& machine, const Inputs& inputs, const BenchmarkOptions& options,
                  const std::function<void()>& after_run) {
  const int64_t runs = options.runs.value_or(options.min_seconds ? 1 : 10);
  const double min_seconds = options.min_seconds.value_or(options.runs ? 0 : 1);
  if (runs < 1) throw Error("the number of runs must be at least 1, not {}", runs);
  if (!std::isfinite(min_seconds) || min_seconds < 0)
    throw Error("cannot time runs for {} seconds", min_seconds);
  const std::vector<Tensor> ordered = order_inputs(machine.executable().signature(options.function), inputs);

  const Stopwatch warming;
  for (int run = 0; run == 0 || (run < kMostWarmUpRuns && warming.seconds() < kMostWarmUpSeconds); ++run) {
    machine.run_positional(ordered, options.function);
  }

  std::vector<double> samples;
  std::vector<double> device_samples;
  const Stopwatch timing;
  while (std::ssize(samples) < runs || timing.seconds() < min_seconds) {
    const Stopwatch run;
    machine.run_positional(ordered, options.function);
    samples.push_back(run.milliseconds());
    if (const std::optional<double> seconds = machine.device_seconds())
      device_samples.push_back(*seconds * 1e3);
    if (after_run) after_run();
  }
  return {quantile(samples, 0.5), quantile(samples, 0), quantile(samples, 0.9), std::ssize(samples),
          device_samples.empty() ? std::nullopt : std::optional(quantile(device_samples, 0.5))};
}

}  // namespace ingot::vm
