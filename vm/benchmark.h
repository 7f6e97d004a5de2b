#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "vm/virtual_machine.h"

namespace ingot::vm {

/// Timing goes on until it has made `runs` runs and taken `min_seconds`. With neither, it makes at least
/// 10 runs and takes at least a second.
struct BenchmarkOptions {
  std::optional<int64_t> runs;
  std::optional<double> min_seconds;
  std::string function{kMainFunction};
};

struct Latency {
  double median_ms;
  double min_ms;
  double p90_ms;
  int64_t runs;
  /// The median of `VirtualMachine::device_seconds`, which only a GPU has.
  std::optional<double> device_median_ms;
};

/// Times whole runs, after a few that warm up. `after_run` is called after each timed run, off the clock.
Latency benchmark(VirtualMachine& machine, const Inputs& inputs, const BenchmarkOptions& options = {},
                  const std::function<void()>& after_run = {});

/// The value that `fraction` of the samples lie below, interpolated between neighbours. Reorders the samples,
/// of which there must be at least one.
double quantile(std::vector<double>& samples, double fraction);

}  // namespace ingot::vm
