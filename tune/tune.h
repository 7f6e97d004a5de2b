#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "tir/database/knobs.h"
#include "tir/ir/stmt.h"
#include "tune/measure/runner.h"

namespace ingot::tune {

/// How one task, a distinct kernel, stands. Times are for all its calls in one run of the model.
struct TaskReport {
  std::string name;
  std::string hash;
  int64_t calls = 0;
  /// These count earlier runs on the same database too.
  int64_t trials = 0;
  int64_t failures = 0;
  /// Zero until it is measured.
  double default_ms = 0;
  double best_ms = 0;
  double gigaflops = 0;
  /// Why it gets no more trials, if it does not.
  std::string finished;
};

struct Report {
  /// Slowest first.
  std::vector<TaskReport> tasks;
  /// Of this run.
  int64_t trials = 0;
  double seconds = 0;
  double seconds_left = 0;
  /// The tasks' default time over their best time.
  double gain = 1;
  /// The whole model's untuned time over its tuned time, once that has been measured.
  std::optional<double> model_gain;
  /// What the tuner is doing or, in the final report, why it stopped.
  std::string status;
};

/// Values for symbolic extents, by name.
using SizeLists = std::map<std::string, std::vector<int64_t>>;

struct TuneOptions {
  /// As for the compilation that will use the records. `database` names the file to add them to.
  CompileOptions compile;
  /// Tuning stops at whichever comes first. With neither, it takes five minutes.
  std::optional<int64_t> trials;
  std::optional<double> seconds;
  /// Where to measure kernels whose extents stay symbolic: at every combination of these.
  SizeLists sizes;
  /// For one trial. The default follows from the kernel's own time.
  std::optional<double> timeout_seconds;
  uint64_t seed = 0;
  /// The path of XGBoost's shared library. The default is $INGOT_XGBOOST, and then the system's.
  std::string xgboost;
  /// Null for a LocalRunner, followed by a check of the winners inside the whole model.
  Runner* runner = nullptr;
  /// Both are called on the caller's thread, after every trial at least.
  std::function<void(const Report&)> progress;
  std::function<bool()> should_stop;
};

/// Whatever is to be tuned, as the call that compiles it.
using Subject = std::function<vm::Executable(const CompileOptions&)>;

/// Searches for faster kernels, and appends each trial to the database as it ends. It carries on from the
/// records that are there. Throws Error if the subject or the options are at fault.
Report tune(const Subject& subject, const TuneOptions& options);
Report tune(const std::string& onnx_path, const TuneOptions& options);
Report tune(const std::vector<graph::Function>& functions, const TuneOptions& options);
/// For a tensor program with no schedule. `compile_programs` uses the records if told that it is not
/// scheduled.
Report tune(const tir::Function& program, const TuneOptions& options);

struct Listing {
  std::string name;
  std::string hash;
  /// The knobs that each candidate turns. The default comes first.
  std::vector<tir::Settings> candidates;
};

/// Up to `count` distinct candidates for each task, all of which can be lowered within the target's limits.
/// It runs nothing, so it needs neither the target's hardware nor a database.
std::vector<Listing> list_candidates(const Subject& subject, const TuneOptions& options, size_t count);

/// The report as a table of at most `most_tasks` tasks, and a line of totals.
std::string to_string(const Report& report, size_t width, size_t most_tasks = SIZE_MAX);
std::string to_json(const Report& report);

}  // namespace ingot::tune
