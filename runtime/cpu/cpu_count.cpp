#include "runtime/cpu/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace ingot::runtime {
namespace {

int affinity_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// Without a limit, version 1 writes a quota of -1 and version 2 writes "max", which reads as 0.
std::optional<double> quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (std::ifstream version_2(folder + "/cpu.max"); version_2) {
    version_2 >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const std::string& root) {
  std::optional<double> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor's limit applies. In a container, the mount point itself is often all that shows.
    group += '/';
    for (size_t end = group.find('/'); end != std::string::npos; end = group.find('/', end + 1)) {
      const std::optional<double> quota = quota_in(mount + group.substr(0, end));
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

int available_cpus() {
  const double cpus = affinity_cpus();
  // A fraction rounds down: threads that outrun the quota are all stopped until the period ends.
  return std::max(1, static_cast<int>(std::min(cpus, cgroup_cpu_quota().value_or(cpus))));
}

}  // namespace ingot::runtime
