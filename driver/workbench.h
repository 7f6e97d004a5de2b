#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "driver/compile.h"
#include "tir/ir/specialize.h"
#include "tir/schedule/schedule.h"
#include "vm/benchmark.h"

namespace ingot::driver {

struct TrialOptions {
  CompileOptions compile;
  /// A value for each size that the program still has.
  tir::SizeValues sizes;
  int threads = 0;
  vm::BenchmarkOptions repetition;
};

/// How a schedule fared.
struct Trial {
  /// Whether the expected results came from the interpreter. Else they came from the unscheduled program,
  /// compiled: it was too long to interpret, and provably stays within its buffers.
  bool was_reference_interpreted = true;
  /// Absent for a program that is bound to GPU axes, which is lowered and then interpreted.
  std::optional<vm::Latency> latency;
  int threads = 0;
  /// The arithmetic operations of one run of the unscheduled program.
  double operations = 0;
};

/// A tensor program and a schedule for it, for a kernel's author to look at and to try.
class Workbench {
 public:
  explicit Workbench(const tir::Function& program) : original_(program), schedule_(program) {}

  tir::Schedule& schedule() { return schedule_; }

  /// The text of a stage: "original", "scheduled", "trace", the name of a lowering pass, "lowered", "llvm" or
  /// "assembly". Throws Error for any other, and lists them.
  std::string show(std::string_view stage, const std::string& target = "native") const;

  /// Runs the scheduled program on random inputs, checks it against the original, and times it.
  /// Throws Error if either is at fault or their results differ.
  Trial run(const TrialOptions& options = {}) const;

 private:
  tir::Function original_;
  tir::Schedule schedule_;
};

}  // namespace ingot::driver
