#pragma once

#include "driver/compile.h"
#include "graph/ir/graph.h"
#include "tir/database/database.h"
#include "tir/schedule/schedule.h"

namespace ingot::driver {

/// Makes a compilation follow the winners of a tuning database. A record is followed whole or not at all: if
/// its trace no longer replays, its kernel gets the default algorithm too.
class RecordedChoices {
 public:
  /// Reads the database, if the options name one.
  RecordedChoices(const CompileOptions& options, const tir::Target& target);

  /// Takes a legalized function. Builds each kernel that has a record again with its knobs, and replays its
  /// trace.
  graph::Function follow(const graph::Function& function);
  /// The schedule that a record gave a kernel of a function that went through that pass, or null.
  const tir::Schedule* schedule_of(const tir::Function& kernel) const;

 private:
  /// Replays the records of these calls, by the hashes of their kernels, and forgets those that fail.
  void replay(const std::map<std::string, const graph::Node*>& calls);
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
