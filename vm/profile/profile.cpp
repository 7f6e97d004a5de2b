#include "vm/profile/profile.h"

#include <algorithm>

#include "runtime/platform/stopwatch.h"
#include "vm/machine/recording.h"

namespace ingot::vm {
namespace {

/// Plenty for a median. A small model makes millions of runs in a second.
constexpr size_t kMostSamples = 1000;
constexpr int64_t kMostRecordings = 5;

/// Leaves the machine as a plain run wants it, however the profile ends.
class Watch {
 public:
  Watch(VirtualMachine& machine, Observer* observer) : machine_(machine) {
    machine_.set_timing(true);
    machine_.set_observer(observer);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    machine_.set_timing(false);
    machine_.set_observer(nullptr);
  }

 private:
  VirtualMachine& machine_;
};

class Profiler {
 public:
  Profiler(VirtualMachine& machine, const Inputs& inputs, const ProfileOptions& options)
      : machine_(machine),
        inputs_(inputs),
        options_(options),
        program_(machine.executable().program()),
        samples_(program_.call_sites.size()) {}

  Profile run() && {
    result_.threads = machine_.threads();
    result_.target = program_.target;
    result_.absent_nodes = program_.absent_nodes;
    time_runs();
    // A run that was disturbed would make a misleading timeline.
    for (int64_t left = std::min(result_.runs, kMostRecordings); left > 0; --left) {
      if (record_run() <= 1.1 * result_.total_ms) break;
    }
    totals_ = recording_->totals();
    if (options_.roofline && machine_.location().is_host()) measure_machine();
    add_timeline(add_kernels());
    return std::move(result_);
  }

 private:
  void time_runs() {
    const Watch watch(machine_, nullptr);
    std::vector<double> kernel_ms;
    const Latency latency = benchmark(machine_, inputs_, options_.repetition, [&] {
      if (kernel_ms.size() == kMostSamples) return;
      kernel_ms.push_back(0);
      for (std::vector<double>& site : samples_) site.push_back(0);
      for (const LaunchTiming& launch : machine_.timings()) {
        samples_[first_phase_of(program_, launch.call_site)].back() += launch.seconds * 1e3;
        kernel_ms.back() += launch.seconds * 1e3;
      }
    });
    result_.total_ms = latency.median_ms;
    result_.overhead_ms = std::max(latency.median_ms - quantile(kernel_ms, 0.5), 0.0);
    result_.runs = latency.runs;
  }

  /// Returns the milliseconds that it took.
  double record_run() {
    const Watch watch(machine_, &recording_.emplace(program_));
    const runtime::Stopwatch stopwatch;
    const Outputs outputs = machine_.run(inputs_, options_.repetition.function);
    const double milliseconds = stopwatch.milliseconds();
    MemoryUse& memory = result_.memory = {};
    output_addresses_.clear();
    for (const auto& [name, output] : outputs) {
      memory.outputs += output.bytes();
      output_addresses_.push_back(output.data());
    }
    for (const auto& [name, input] : inputs_) {
      memory.inputs += input.bytes();
      result_.inputs[name] = input.type_name();
    }
    memory.weights = weight_bytes(program_);
    memory.working = machine_.working_bytes();
    memory.scratch = recording_->scratch_bytes() * machine_.threads();
    timings_.assign(machine_.timings().begin(), machine_.timings().end());
    return milliseconds;
  }

  static double per_call(double amount, const Recording::Totals& totals) {
    return amount / static_cast<double>(std::max<int64_t>(totals.calls, 1));
  }

  void measure_machine() {
    double largest = 0;
    for (const Recording::Totals& totals : totals_) {
      weights_in_use_ += per_call(totals.weight_bytes, totals);
      largest = std::max(largest, per_call(totals.other_bytes, totals));
    }
    result_.roofline = measure_roofline(machine_.threads(), std::max(largest, weights_in_use_));
  }

  /// All other weights pass through the caches before a kernel's own are needed again. Its other operands
  /// are fresh, and may be in the fastest cache that holds them.
  double roofline_ms(const Recording::Totals& totals) const {
    if (!result_.roofline) return 0;
    const Roofline& roofline = *result_.roofline;
    const double moving = totals.weight_bytes / roofline.gb_per_second(weights_in_use_) +
                          totals.other_bytes / roofline.gb_per_second(per_call(totals.other_bytes, totals));
    return std::max(totals.operations / roofline.gflops, moving) / 1e6;
  }

  /// Returns each call site's position among the kernels.
  std::vector<size_t> add_kernels() {
    std::vector<uint32_t> ran;
    std::vector<double> medians;
    for (uint32_t site = 0; site < samples_.size(); ++site) {
      medians.push_back(quantile(samples_[site], 0.5));
      if (totals_[site].calls > 0 || medians[site] > 0) ran.push_back(site);
    }
    std::ranges::sort(ran, {}, [&](uint32_t site) { return std::pair(-medians[site], site); });

    std::vector<size_t> positions(samples_.size());
    for (const uint32_t index : ran) {
      const CallSite& site = program_.call_sites[index];
      const Recording::Totals& totals = totals_[index];
      const Cost cost{totals.calls, medians[index], totals.operations,
                      totals.weight_bytes + totals.other_bytes, roofline_ms(totals)};
      positions[index] = result_.kernels.size();
      result_.kernels.push_back({cost, site.name, site.nodes,
                                 totals.shapes.empty() ? site.shapes : totals.shapes, site.scheduler,
                                 quantile(samples_[index], 0.1), quantile(samples_[index], 0.9)});
      const auto schedule = std::ranges::find(program_.schedules, site.name, &KernelSchedule::name);
      if (schedule != program_.schedules.end()) result_.kernels.back().schedule = schedule->lines;
      const auto precision = std::ranges::find(program_.precisions, site.name, &KernelPrecision::name);
      if (precision != program_.precisions.end()) result_.kernels.back().precision = precision->precision;
    }
    return positions;
  }

  void add_timeline(const std::vector<size_t>& positions) {
    const std::vector<Recording::Launch>& launches = recording_->launches();
    const std::vector<size_t> live_bytes = recording_->live_bytes(output_addresses_);
    result_.launches = launches.size();
    for (size_t i = 0; i < std::min({launches.size(), timings_.size(), kMostTimelineEvents}); ++i) {
      TimelineEvent event{positions[first_phase_of(program_, launches[i].call_site)],
                          timings_[i].start_seconds * 1e3, timings_[i].seconds * 1e3, live_bytes[i]};
      for (int thread = 0; thread < std::ssize(launches[i].threads); ++thread) {
        const runtime::ThreadSpan& span = launches[i].threads[thread];
        if (span.tasks > 0)
          event.threads.push_back({thread, event.start_ms + span.begin * 1e3, (span.end - span.begin) * 1e3});
      }
      result_.timeline.push_back(std::move(event));
    }
  }

  VirtualMachine& machine_;
  const Inputs& inputs_;
  const ProfileOptions& options_;
  const Program& program_;
  Profile result_;
  std::optional<Recording> recording_;
  std::vector<LaunchTiming> timings_;
  std::vector<const void*> output_addresses_;
  /// By the first call site of each call: its milliseconds in each run, and its work in the recorded one.
  std::vector<std::vector<double>> samples_;
  std::vector<Recording::Totals> totals_;
  double weights_in_use_ = 0;
};

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  calls += other.calls;
  total_ms += other.total_ms;
  operations += other.operations;
  bytes += other.bytes;
  roofline_ms += other.roofline_ms;
  return *this;
}

Cost Profile::kernel_cost() const {
  Cost sum;
  for (const KernelProfile& kernel : kernels) sum += kernel;
  return sum;
}

Profile profile(VirtualMachine& machine, const Inputs& inputs, const ProfileOptions& options) {
  return Profiler(machine, inputs, options).run();
}

}  // namespace ingot::vm
