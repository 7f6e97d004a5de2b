#pragma once

#include <mutex>

#include "tune/measure/job.h"
#include "tune/search/space.h"

namespace ingot::tune {

/// Turns candidates into jobs, and their results into records.
class Trials {
 public:
  /// Takes a record as soon as it is made. Returns false if no more are wanted.
  using Receiver = std::function<bool(const tir::Record&)>;

  /// Both must outlive it.
  Trials(const Workload& workload, const TuneOptions& options);

  const tir::Machine& machine() const { return machine_; }

  /// Compiles the candidates in parallel, and then has them measured. `default_ms` is for setting the
  /// time-out, and is zero if not yet known. Throws Error if the runner's machine cannot run such code.
  void measure(Space& space, const std::vector<Candidate>& candidates, tir::Record::Stage stage,
               double default_ms, const Receiver& receive);

  /// The artifact of a job. Throws Error if the candidate does not compile.
  vm::Executable compile(Space& space, const Candidate& candidate);

 private:
  Job job_for(const Task& task, tir::Record::Stage stage, double default_ms) const;
  tir::Record to_record(const Task& task, const Candidate& candidate, const Outcome& outcome) const;

  const Workload& workload_;
  const TuneOptions& options_;
  tir::Machine machine_;
  LocalRunner local_runner_;
  /// Every job holds a default kernel or two, which are compiled once. By symbol and hash.
  std::map<std::string, codegen::CompiledKernel> compiled_;
  std::mutex mutex_;
};

/// For a record's `time`.
int64_t microseconds_now();

}  // namespace ingot::tune
