#include "tune/measure/pinning.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

namespace ingot::tune {
namespace {

/// Timings are only noisier if this fails.
void pin(pid_t thread, int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  sched_setaffinity(thread, sizeof only, &only);
}

}  // namespace

Pinning::Pinning(int threads) {
  if (sched_getaffinity(0, sizeof allowed_, &allowed_) != 0 || threads < 2 || threads > CPU_COUNT(&allowed_))
    return;
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
  }
  // Starting from here keeps two tuners on a large machine apart.
  std::ranges::rotate(cpus, std::ranges::find(cpus, sched_getcpu()));
  std::set<pid_t> others;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", ignored))
    others.insert(std::stoi(entry.path().filename()));
  others.erase(static_cast<pid_t>(syscall(SYS_gettid)));  // glibc has gettid() only from 2.30.
  pin(0, cpus[0]);
  int index = 0;
  for (const pid_t thread : others) pin(thread, cpus[1 + index++ % (threads - 1)]);
}

Pinning::~Pinning() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

}  // namespace ingot::tune
