#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vm/benchmark.h"
#include "vm/profile/roofline.h"

namespace ingot::vm {

/// What some kernels cost in one inference.
struct Cost {
  double gflops() const { return total_ms > 0 ? operations / total_ms / 1e6 : 0; }
  double gb_per_second() const { return total_ms > 0 ? bytes / total_ms / 1e6 : 0; }
  /// 1 is as fast as the machine allows, and 0 means that no roofline was measured.
  double of_roofline() const { return total_ms > 0 ? roofline_ms / total_ms : 0; }
  Cost& operator+=(const Cost& other);

  int64_t calls = 0;
  /// The median over the runs.
  double total_ms = 0;
  double operations = 0;
  /// Of the operands' elements that are read or written, each counted once a call.
  double bytes = 0;
  /// The least time in which this machine could do those operations, or move those bytes.
  double roofline_ms = 0;
};

/// One place in the program that calls a kernel.
struct KernelProfile : Cost {
  /// That of the first node, which is the main one.
  std::string op_type() const { return nodes.empty() ? "(other)" : nodes.front().op_type; }

  std::string name;
  std::vector<OnnxNode> nodes;
  /// The operands of its first call, in the layout that the kernel sees.
  std::string shapes;
  Scheduler scheduler = Scheduler::None;
  /// A tenth of the runs took less than the one, and a tenth more than the other.
  double p10_ms = 0;
  double p90_ms = 0;
  /// The lines of its `KernelSchedule`.
  std::vector<std::string> schedule;
  /// That of its `KernelPrecision`.
  std::string precision;
};

/// A stretch of time, from the run's first launch, in which one thread worked on a launch.
struct ThreadSlice {
  int thread = 0;
  double start_ms = 0;
  double ms = 0;
};

struct TimelineEvent {
  /// A position in `Profile::kernels`.
  size_t kernel = 0;
  double start_ms = 0;
  double ms = 0;
  /// Of the tensors, weights aside, that exist by now and are still needed.
  size_t live_bytes = 0;
  /// None on a GPU.
  std::vector<ThreadSlice> threads;
};

/// What a run holds, in bytes.
struct MemoryUse {
  size_t peak() const { return weights + working + scratch + inputs + outputs; }

  size_t weights = 0;
  size_t working = 0;
  size_t scratch = 0;
  size_t inputs = 0;
  size_t outputs = 0;
};

struct Profile {
  /// The sum over all kernels.
  Cost kernel_cost() const;

  /// The median time of a whole inference, and of the part of it in which no kernel runs.
  double total_ms = 0;
  double overhead_ms = 0;
  int64_t runs = 0;
  int threads = 0;
  /// Those that ran, slowest first.
  std::vector<KernelProfile> kernels;
  std::string target;
  /// The type of each input.
  std::map<std::string, std::string> inputs;
  MemoryUse memory;
  std::optional<Roofline> roofline;
  /// How many launches one run makes, and the first kMostTimelineEvents of them.
  size_t launches = 0;
  std::vector<TimelineEvent> timeline;
  std::vector<AbsentNode> absent_nodes;
};

inline constexpr size_t kMostTimelineEvents = 20'000;

struct ProfileOptions {
  BenchmarkOptions repetition;
  /// Whether to measure the machine too, if it is a CPU that runs the kernels.
  bool roofline = true;
};

/// Runs as `benchmark` does and times each launch, then watches one more run for its sizes, memory and
/// threads. Leaves the machine with no timing and no observer.
Profile profile(VirtualMachine& machine, const Inputs& inputs, const ProfileOptions& options = {});

}  // namespace ingot::vm

namespace ingot {
using vm::profile;
using vm::Profile;
}  // namespace ingot
