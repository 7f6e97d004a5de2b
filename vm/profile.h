#pragma once

#include <string>
#include <vector>

#include "vm/benchmark.h"

namespace ingot::vm {

/// What one call site costs in one inference: medians over the runs.
struct KernelProfile {
  CallSite site;
  int64_t calls;
  double total_ms;
};

struct OperatorProfile {
  std::string op_type;
  int64_t calls;
  double total_ms;
};

struct Profile {
  /// The median time of a whole inference, the VM's own work included.
  double total_ms;
  int64_t runs;
  int threads;
  /// The call sites that ran, slowest first.
  std::vector<KernelProfile> kernels;
};

/// Runs as `benchmark` does, and times each launch. Leaves the machine's timing off.
Profile profile(VirtualMachine& machine, const Inputs& inputs, const BenchmarkOptions& options = {});

/// The operator type that a call site is filed under: that of its first node.
std::string operator_of(const CallSite& site);

/// Sums a profile's kernels by `operator_of`, slowest first.
std::vector<OperatorProfile> group_by_operator(const Profile& profile);

}  // namespace ingot::vm
