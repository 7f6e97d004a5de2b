#pragma once

#include "driver/compile.h"
#include "driver/preview.h"
#include "tir/database/database.h"
#include "tir/schedule/schedule.h"

namespace ingot::driver {

/// Makes a compilation follow the winners of a tuning database. A record is followed whole or not at all: if
/// its trace no longer replays, its kernel gets the default algorithm too.
class RecordedChoices {
 public:
  /// Reads the database, if the options name one.
  RecordedChoices(const CompileOptions& options, const tir::Target& target);

  /// The pass of this name, with the knobs of the records. It also replays their traces.
  graph::Function select_algorithms(const graph::Function& function);

  /// The schedule that a record gave a kernel of a function that went through that pass, or null.
  const tir::Schedule* schedule_of(const tir::Function& kernel) const;

 private:
  /// Knobs for the nodes that go into these default kernels.
  graph::NodeKnobs knobs_for(const std::vector<PreviewedKernel>& kernels) const;
  /// Replays the records of the `defaults` on what they became, and forgets those that fail.
  void replay(const std::vector<PreviewedKernel>& defaults, const std::vector<PreviewedKernel>& chosen);
  void warn(const std::string& message) const;

  const CompileOptions& options_;
  const tir::Target& target_;
  /// By the hash of the default kernel.
  std::map<std::string, tir::Record> winners_;
  /// By the hash of the program that was scheduled.
  std::map<std::string, tir::Schedule> schedules_;
};

/// How many of a program's distinct kernels follow a record.
struct RecordUse {
  size_t recorded = 0;
  size_t kernels = 0;
};
RecordUse count_record_use(const vm::Program& program);

}  // namespace ingot::driver
