// The tuner's loop: pick a task, measure a batch of its candidates, and measure any new winner again. At the
// end, check the winners inside the model.

#include "tune/tune.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "driver/kernel.h"
#include "runtime/cpu_count.h"
#include "runtime/interruption.h"
#include "runtime/stopwatch.h"
#include "tir/database/database.h"
#include "tune/model_check.h"
#include "tune/search.h"
#include "tune/trials.h"

namespace ingot::tune {
namespace {

using Stage = tir::Record::Stage;

constexpr double kUsualSeconds = 300;

double mean_of(const tir::Record& record, double tir::Timing::* field) {
  double sum = 0;
  for (const tir::Timing& timing : record.timings) sum += timing.*field;
  return sum / static_cast<double>(record.timings.size());
}

/// How the search for one task stands.
struct Progress {
  Progress(const Task& task, const tir::Target& target, uint64_t seed)
      : task(task), space(task, target), search(space, seed) {}

  /// Whether a record is of this task, at the sizes that it is now tuned for.
  bool owns(const tir::Record& record) const {
    return record.kernel == task.kernel.hash &&
           std::ranges::equal(record.timings, task.points, {}, &tir::Timing::sizes, &SizePoint::label);
  }

  void learn(const tir::Record& record) {
    search.learn(record);
    std::erase_if(hopefuls, [&](const tir::Record& other) { return other.is_same_candidate(record); });
    if (record.failure.empty()) default_ms = mean_of(record, &tir::Timing::default_ms);
    if (record.stage == Stage::Trial) {
      ++trials;
      failures += record.failure.empty() ? 0 : 1;
      if (record.knobs.empty() && !record.failure.empty()) finished = "the default fails: " + record.failure;
      if (!record.knobs.empty() && record.wins()) hopefuls.push_back(record);
      return;
    }
    confirmed.push_back(record);
    const std::map<std::string, tir::Record> winners = tir::find_winners(confirmed, record.machine);
    const double earlier = std::exchange(gain, winners.empty() ? 1 : winners.begin()->second.gain());
    if (gain > 1.01 * earlier) trials_at_last_gain = trials;
  }

  /// The time that a trial here is likely to save. Trials go where the time is, but less so as they stop
  /// paying.
  double promise() const {
    // A first guess, from the speeds of a middling core.
    const double ms = default_ms > 0 ? default_ms : task.operations / 1e8 + task.bytes / 1e7 + 1e-3;
    const auto fruitless = static_cast<double>(trials - trials_at_last_gain);
    return finished.empty() ? task.weight * ms / gain / (static_cast<double>(trials) + 8) / (fruitless + 24)
                            : -1;
  }

  const Task& task;
  Space space;
  Search search;
  int64_t trials = 0;
  int64_t failures = 0;
  int64_t trials_at_last_gain = 0;
  double default_ms = 0;
  double gain = 1;
  /// Trials that won, and have not been measured again; and the records of those that have.
  std::vector<tir::Record> hopefuls;
  std::vector<tir::Record> confirmed;
  std::string finished;
};

/// Fails before any long work if the database cannot be read or written.
std::vector<tir::Record> open_database(const TuneOptions& options) {
  const auto require_positive = [](const auto& number, const char* what) {
    if (number && !(*number > 0 && *number < 1e15))
      throw Error("{} must be above zero, not {}", what, *number);
  };
  require_positive(options.trials, "the number of trials");
  require_positive(options.seconds, "the time for tuning");
  require_positive(options.timeout_seconds, "the time-out");
  if (options.compile.database.empty()) throw Error("tuning needs a database to write its records to");
  tir::append_to_database(options.compile.database, {});
  return tir::read_database(options.compile.database, options.compile.warn);
}

class Tuner {
 public:
  Tuner(const Subject& subject, const TuneOptions& options)
      : subject_(subject),
        options_(options),
        seconds_(options.trials ? options.seconds : options.seconds.value_or(kUsualSeconds)),
        model_(options.xgboost),
        records_(open_database(options)),
        workload_(find_tasks(subject, options.compile, options.sizes)),
        trials_(workload_, options) {
    std::erase_if(records_, [&](const tir::Record& record) { return record.machine != trials_.machine(); });
    std::ranges::sort(records_, {}, &tir::Record::time);
    for (const Task& task : workload_.tasks) {
      Progress& progress =
          tasks_.emplace_back(task, workload_.target, options.seed + tasks_.size() + (records_.size() << 20));
      for (const tir::Record& record : records_) {
        if (progress.owns(record)) progress.learn(record);
      }
    }
  }

  Report run() {
    try {
      while (reason_to_stop().empty()) advance(*std::ranges::max_element(tasks_, {}, &Progress::promise));
      const std::string reason = reason_to_stop();
      return report(reason + (options_.runner == nullptr ? check_winners() : ""));
    } catch (const runtime::Interrupted&) {
      if (!options_.should_stop) throw;
      return report("interrupted");
    }
  }

 private:
  std::string reason_to_stop() const {
    if (options_.trials && trial_count_ >= *options_.trials) return "the trials are used up";
    if (tasks_.empty()) return "there is no kernel to tune";
    if (std::ranges::none_of(tasks_, [](const Progress& task) { return task.finished.empty(); }))
      return "no task has a candidate left to measure";
    // The last check compiles the model again, which takes longer with records.
    const double reserve = options_.runner == nullptr ? 2 * workload_.compile_seconds + check_seconds() : 0;
    const bool is_late = seconds_ && stopwatch_.seconds() + std::min(reserve, *seconds_ / 2) >= *seconds_;
    return is_late ? "the time is used up" : "";
  }

  double check_seconds() const { return std::clamp(seconds_.value_or(stopwatch_.seconds()) / 60, 0.1, 5.0); }

  void advance(Progress& task) {
    const int64_t batch = std::max(8, 2 * runtime::available_cpus());
    const int64_t count = options_.trials ? std::min(batch, *options_.trials - trial_count_) : batch;
    // The default goes alone: it shows whether the kernel can be measured, and what the task is worth.
    std::vector<Candidate> candidates = task.search.start();
    if (candidates.empty()) candidates = task.search.evolve(count, model_, records_);
    if (candidates.empty()) task.finished = "every candidate is measured";
    trials_.measure(task.space, candidates, Stage::Trial, task.default_ms, [&](const tir::Record& record) {
      ++trial_count_;
      keep(task, record);
      return reason_to_stop().empty();
    });
    confirm(task);
  }

  /// The best of many short trials is partly the luckiest, so only a second measurement counts.
  void confirm(Progress& task) {
    const auto best = std::ranges::max_element(task.hopefuls, {}, &tir::Record::gain);
    if (best == task.hopefuls.end() || best->gain() < 1.005 * task.gain) return;
    const std::optional<Candidate> candidate = task.space.make(best->knobs);
    task.hopefuls.erase(best);
    if (!candidate) return;
    trials_.measure(task.space, {*candidate}, Stage::Repeat, task.default_ms, [&](const tir::Record& record) {
      keep(task, record);
      return true;
    });
  }

  /// Returns what there is to add to the reason for stopping.
  std::string check_winners() {
    std::map<std::string, tir::Record> winners;
    for (const Progress& task : tasks_) winners.merge(tir::find_winners(task.confirmed, trials_.machine()));
    if (winners.empty()) return "";
    tell("checking the winners inside the model");
    CompileOptions options = options_.compile;
    options.progress = nullptr;
    const ModelCheck check = check_in_model(subject_, options, workload_, winners, check_seconds());
    if (!check.failure.empty()) return "; the winners were not checked inside the model: " + check.failure;
    tir::append_to_database(options_.compile.database, check.records);
    for (const tir::Record& record : check.records)
      std::ranges::find_if(tasks_, [&](const Progress& task) { return task.owns(record); })->learn(record);
    model_gain_ = check.gain;
    return "";
  }

  void keep(Progress& task, const tir::Record& record) {
    tir::append_to_database(options_.compile.database, {&record, 1});
    records_.push_back(record);
    task.learn(record);
    tell("tuning " + record.name);
  }

  void tell(const std::string& status) const {
    if (options_.progress) options_.progress(report(status, seconds_left()));
    if (options_.should_stop && options_.should_stop()) throw runtime::Interrupted();
  }

  Report report(const std::string& status, double seconds_left = 0) const {
    Report report{.trials = trial_count_,
                  .seconds = stopwatch_.seconds(),
                  .seconds_left = seconds_left,
                  .model_gain = model_gain_,
                  .status = status};
    double default_ms = 0;
    double best_ms = 0;
    for (const Progress& task : tasks_) {
      const double ms = task.task.weight * task.default_ms;
      report.tasks.push_back({task.task.kernel.call().kernel.name, task.task.kernel.hash, task.task.calls,
                              task.trials, task.failures, ms, ms / task.gain,
                              ms > 0 ? task.task.operations * task.gain / task.default_ms / 1e6 : 0,
                              task.finished});
      default_ms += ms;
      best_ms += ms / task.gain;
    }
    std::ranges::sort(report.tasks, std::greater(), &TaskReport::default_ms);
    report.gain = best_ms > 0 ? default_ms / best_ms : 1;
    return report;
  }

  double seconds_left() const {
    const double spent = stopwatch_.seconds();
    const double by_time = seconds_ ? std::max(*seconds_ - spent, 0.0) : INFINITY;
    if (!options_.trials) return by_time;
    return std::min(by_time, spent * static_cast<double>(*options_.trials - trial_count_) /
                                 static_cast<double>(trial_count_ + 1));
  }

  runtime::Stopwatch stopwatch_;
  const Subject& subject_;
  const TuneOptions& options_;
  std::optional<double> seconds_;
  CostModel model_;
  /// Those of this machine, oldest first.
  std::vector<tir::Record> records_;
  Workload workload_;
  Trials trials_;
  std::deque<Progress> tasks_;
  int64_t trial_count_ = 0;
  std::optional<double> model_gain_;
};

}  // namespace

Report tune(const Subject& subject, const TuneOptions& options) {
  if (!options.should_stop) return Tuner(subject, options).run();
  const runtime::InterruptionScope scope(options.should_stop);
  try {
    return Tuner(subject, options).run();
  } catch (const runtime::Interrupted&) {
    return {.status = "interrupted"};
  }
}

Report tune(const std::string& onnx_path, const TuneOptions& options) {
  return tune([&](const CompileOptions& each) { return compile(onnx_path, each); }, options);
}

Report tune(const std::vector<graph::Function>& functions, const TuneOptions& options) {
  return tune([&](const CompileOptions& each) { return compile(functions, each); }, options);
}

Report tune(const tir::Function& program, const TuneOptions& options) {
  return tune([&](const CompileOptions& each) { return driver::compile_programs({program}, each, false); },
              options);
}

}  // namespace ingot::tune
