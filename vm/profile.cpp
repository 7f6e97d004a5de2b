#include "vm/profile.h"

#include <algorithm>
#include <cmath>

namespace ingot::vm {
namespace {

/// Plenty for a median. A small model makes millions of runs in a second.
constexpr size_t kMostSamples = 1000;

/// One call site's totals, a sample for each run.
struct Samples {
  std::vector<double> calls;
  std::vector<double> milliseconds;
};

void add_run(std::vector<Samples>& sites, std::span<const LaunchTiming> launches) {
  if (sites.empty() || sites[0].calls.size() == kMostSamples) return;
  for (Samples& site : sites) {
    site.calls.push_back(0);
    site.milliseconds.push_back(0);
  }
  for (const LaunchTiming& launch : launches) {
    sites[launch.call_site].calls.back() += 1;
    sites[launch.call_site].milliseconds.back() += launch.seconds * 1e3;
  }
}

template <typename Row>
void sort_slowest_first(std::vector<Row>& rows) {
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.total_ms > b.total_ms; });
}

class TimingScope {
 public:
  explicit TimingScope(VirtualMachine& machine) : machine_(machine) { machine_.set_timing(true); }
  ~TimingScope() { machine_.set_timing(false); }

 private:
  VirtualMachine& machine_;
};

}  // namespace

Profile profile(VirtualMachine& machine, const Inputs& inputs, const BenchmarkOptions& options) {
  const std::vector<CallSite>& sites = machine.executable().program().call_sites;
  std::vector<Samples> samples(sites.size());
  const TimingScope timing(machine);
  const Latency latency = benchmark(machine, inputs, options, [&] { add_run(samples, machine.timings()); });

  Profile result{latency.median_ms, latency.runs, machine.threads()};
  for (size_t index = 0; index < sites.size(); ++index) {
    const int64_t calls = std::llround(quantile(samples[index].calls, 0.5));
    if (calls > 0)
      result.kernels.push_back({sites[index], calls, quantile(samples[index].milliseconds, 0.5)});
  }
  sort_slowest_first(result.kernels);
  return result;
}

std::string operator_of(const CallSite& site) {
  return site.nodes.empty() ? "(other)" : site.nodes.front().op_type;
}

std::vector<OperatorProfile> group_by_operator(const Profile& profile) {
  std::vector<OperatorProfile> groups;
  for (const KernelProfile& kernel : profile.kernels) {
    const std::string op_type = operator_of(kernel.site);
    auto group = std::ranges::find(groups, op_type, &OperatorProfile::op_type);
    if (group == groups.end()) group = groups.insert(group, {op_type, 0, 0});
    group->calls += kernel.calls;
    group->total_ms += kernel.total_ms;
  }
  sort_slowest_first(groups);
  return groups;
}

}  // namespace ingot::vm
