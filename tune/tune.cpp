// The tuner's loop: pick a task, measure a batch of its candidates, and measure any new winner again. At the
// end, try the best inside the model.

#include "tune/tune.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "driver/kernel.h"
#include "runtime/core/interruption.h"
#include "runtime/cpu/cpu_count.h"
#include "runtime/platform/stopwatch.h"
#include "tir/database/database.h"
#include "tune/measure/model_check.h"
#include "tune/progress.h"
#include "tune/search/trials.h"

namespace ingot::tune {
namespace {

using Stage = tir::Record::Stage;

constexpr double kUsualSeconds = 300;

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
      const std::string failure = options_.runner == nullptr ? finish_in_model() : "";
      return report(failure.empty() ? reason
                                    : reason + "; the winners were not checked inside the model: " + failure);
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
    if (!seconds_) return "";
    const double reserve =
        options_.runner == nullptr ? (screenings() + 1) * round_seconds() + check_seconds() : 0;
    return stopwatch_.seconds() + std::min(reserve, *seconds_ / 2) >= *seconds_ ? "the time is used up" : "";
  }

  // A quarter of the time goes to rounds inside the model, each of which compiles it and then times it.

  double budget() const { return options_.trials ? stopwatch_.seconds() : *seconds_; }
  double check_seconds() const { return std::clamp(budget() / 60, 0.1, 5.0); }
  double round_seconds() const { return 1.3 * workload_.compile_seconds + check_seconds() / 4; }
  int screenings() const {
    return static_cast<int>(std::clamp(budget() / 4 / round_seconds() - 1, 0.0, 16.0));
  }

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
    const tir::Record* hopeful = task.best_unconfirmed();
    const std::optional<Candidate> candidate =
        hopeful != nullptr ? task.space.make(hopeful->knobs) : std::nullopt;
    // The knobs of an old record may have come to mean something else.
    if (!candidate || candidate->identity() != hopeful->identity()) return task.forget(hopeful);
    trials_.measure(task.space, {*candidate}, Stage::Repeat, task.default_ms, [&](const tir::Record& record) {
      keep(task, record);
      return true;
    });
  }

  /// Alone, a kernel's fastest few candidates do not rank just as they do in the model. So they take turns
  /// there, and the best of each task goes into a last check. Returns why the model could not be run.
  std::string finish_in_model() {
    const auto has_time = [&] { return !seconds_ || seconds_left() > 2 * round_seconds() + check_seconds(); };
    for (int round = screenings(); round > 0 && has_time(); --round) {
      if (std::string failure = run_in_model(&Progress::next_to_screen, Stage::Repeat); !failure.empty())
        return failure;
    }
    return run_in_model(&Progress::finalist, Stage::Model);
  }

  std::string run_in_model(std::optional<tir::Record> (Progress::*pick)() const, Stage stage) {
    std::map<std::string, tir::Record> picks;
    for (Progress& task : tasks_) {
      if (const std::optional<tir::Record> record = (task.*pick)()) picks[record->kernel] = *record;
    }
    if (picks.empty()) return "";
    tell(stage == Stage::Model ? "checking the winners inside the model"
                               : "trying candidates inside the model");
    const ModelCheck check = check_in_model(subject_, options_.compile, workload_, picks, stage,
                                            check_seconds() / (stage == Stage::Model ? 1 : 4));
    tir::append_to_database(options_.compile.database, check.records);
    for (const tir::Record& record : check.records)
      std::ranges::find_if(tasks_, [&](const Progress& each) {
        return each.owns(record);
      })->learn_from_model(record);
    if (stage == Stage::Model && check.failure.empty()) model_gain_ = check.gain;
    return check.failure;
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
