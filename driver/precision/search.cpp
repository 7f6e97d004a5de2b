#include "driver/precision/search.h"

#include <algorithm>
#include <cmath>

#include "codegen/target.h"
#include "driver/precision/ladder.h"
#include "driver/report/budget.h"
#include "driver/reporter.h"
#include "runtime/core/interruption.h"
#include "runtime/cpu/cpu_features.h"

namespace ingot::driver {
namespace {

using graph::Precision;

void check_request(const CompileOptions& options) {
  if (!options.max_error) throw Error("samples are for a budget of error, and max_error is not given");
  if (!(*options.max_error > 0 && *options.max_error <= 1))
    throw Error("max_error must be above 0 and at most 1, not {}", *options.max_error);
  if (options.precision != "float32")
    throw Error("max_error chooses each precision itself, so precision cannot be given too");
  if (!options.optimize) throw Error("max_error needs an optimised program");
  const tir::Target target = codegen::find_target(options.target);
  if (target.gpu || !std::ranges::all_of(target.features, runtime::host_has_feature))
    throw Error("max_error runs and times the model on this machine's CPU, which cannot run code for {}",
                options.target);
}

void check_outputs(const graph::Function& function) {
  for (const graph::Result& result : function.results) {
    if (runtime::is_float(result.value.dtype())) continue;
    throw Error(
        "the output \"{}\" is {}, and only floats have a relative error; compile the model up to the scores "
        "that it "
        "comes from, or with precision \"fast\"",
        result.name, name_of(result.value.dtype()));
  }
}

/// For what is compiled only to be measured.
CompileOptions quiet(const CompileOptions& options) {
  CompileOptions result = options;
  result.dump_directory.clear();
  result.database.clear();
  result.progress = nullptr;
  result.timing = nullptr;
  return result;
}

Choice choice_of(const std::vector<Trade>& trades) {
  Choice choice;
  for (const Trade& trade : trades) choice.push_back(trade.precision);
  return choice;
}

double median_of(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

class Search {
 public:
  Search(const CompileOptions& options, const CompileEdited& compile)
      : options_(options),
        compile_(compile),
        budget_(*options.max_error),
        reporter_(options),
        samples_(divide_samples(options)) {}

  vm::Executable run() && {
    calibrate();
    reporter_.begin("compiling each precision", 1);
    switchboard_.emplace(quiet(options_), compile_, calibrator_);
    reporter_.step();
    require_repeatable();
    time_trades();
    put_hardest_first();
    weigh_trades();
    // An unseen input may be far more sensitive than any sample, so error is not spent on next to nothing.
    constexpr double kLeastGainOfBudget = 0.05;
    const std::vector<Rung> ladder =
        build_ladder(trades_, budget_ * budget_ / (kLeastGainOfBudget * run_seconds_));
    std::span<const Rung> rungs = ladder;
    // Calibration has fitted the rounding to the samples of the search, so others do a little worse.
    for (double limit = 0.95 * budget_;;) {
      rungs = rungs.first(count_fitting(rungs, limit));
      std::vector<Trade> reached = climb(rungs, layers());
      const vm::Executable result = compile_(options_, switchboard_->fixing(choice_of(reached)));
      vm::ErrorBudget outcome = confirm(result);
      if (rungs.empty() || outcome.measured_error <= budget_) {
        weigh_alone(reached);
        return with_record(result, std::move(outcome), reached);
      }
      // The samples of the search were the easier ones, by about this much.
      limit = 0.9 * bound_of(choice_of(reached)) * budget_ / outcome.measured_error;
      rungs = rungs.first(rungs.size() - 1);
    }
  }

 private:
  size_t layers() const { return switchboard_->layers().size(); }
  Choice all(Precision precision) const { return Choice(layers(), precision); }

  /// The first samples of the search: as many as a step can run that many times in some seconds, within
  /// limits.
  std::span<const Sample> affordable(size_t runs, double seconds, size_t least, size_t most) const {
    const double count = std::clamp(seconds / (static_cast<double>(runs) * run_seconds_),
                                    static_cast<double>(least), static_cast<double>(most));
    return std::span(samples_.for_search)
        .first(std::min(static_cast<size_t>(count), samples_.for_search.size()));
  }

  std::vector<double> errors_of(const Choice& choice, std::span<const Sample> samples) {
    std::vector<double> errors;
    for (const Sample& sample : samples) {
      runtime::check_interruption();
      try {
        errors.push_back(error_of(switchboard_->run(choice, sample), sample));
      } catch (const Error&) {
        // It ran in float32, so rounding has led it to an index or a size that the model refuses.
        errors.push_back(INFINITY);
      }
    }
    return errors;
  }

  double squared_error_of(const Choice& choice, std::span<const Sample> samples) {
    double total = 0;
    for (const double error : errors_of(choice, samples)) total += error * error;
    return total / static_cast<double>(samples.size());
  }

  /// A choice spares the layers that these samples are sensitive to, so they spread less under it than others
  /// will.
  double bound_of(const Choice& choice) {
    const std::vector<double> errors = errors_of(choice, affordable(1, 3, 12, 256));
    return std::max(likely_bound(errors), median_of(errors) * spread_);
  }

  void calibrate() {
    reporter_.begin("calibrating", samples_.for_search.size() + samples_.held_out.size());
    size_t outputs = 0;
    const auto instrument = [&](graph::Function function) {
      check_outputs(function);
      outputs = function.results.size();
      return calibrator_.instrument(std::move(function));
    };
    VirtualMachine machine(compile_(quiet(options_), instrument), {.threads = options_.threads});
    for (std::vector<Sample>* samples : {&samples_.held_out, &samples_.for_search}) {
      for (Sample& sample : *samples) {
        runtime::check_interruption();
        const std::vector<Tensor> statistics = run_reference(machine, outputs, sample);
        if (samples == &samples_.for_search) calibrator_.observe(statistics);
        reporter_.step();
      }
    }
  }

  void require_repeatable() {
    const Sample& first = samples_.for_search.front();
    Sample again{.inputs = first.inputs};
    for (const auto& [name, tensor] : switchboard_->run(all(Precision::Float32), first))
      again.expected.push_back(tensor);
    const runtime::Stopwatch stopwatch;
    const vm::Outputs outputs = switchboard_->run(all(Precision::Float32), first);
    run_seconds_ = stopwatch.seconds();
    if (error_of(outputs, again) > 0)
      throw Error("the model's outputs are random, so their error cannot be measured");
  }

  /// The precisions take turns, and each layer's best time counts.
  void time_trades() {
    constexpr size_t kRounds = 5;
    // A smaller gain may be noise, and is not worth any error.
    constexpr double kLeastGain = 0.03;
    std::vector<Precision> precisions{Precision::Float32};
    precisions.insert(precisions.end(), graph::kLowerPrecisions.begin(), graph::kLowerPrecisions.end());
    const std::span samples = affordable(kRounds * precisions.size(), 3, 1, 8);
    reporter_.begin("timing layers", samples.size() * kRounds);
    std::map<std::pair<size_t, Precision>, double> totals;
    for (const Sample& sample : samples) {
      std::map<std::pair<size_t, Precision>, double> best;
      for (size_t round = 0; round < kRounds; ++round, reporter_.step()) {
        for (const Precision precision : precisions) note_times(precision, sample, best);
      }
      for (const auto& [which, seconds] : best)
        totals[which] += seconds / static_cast<double>(samples.size());
    }
    trades_.resize(layers());
    for (size_t layer = 0; layer < layers(); ++layer) {
      const double in_floats = totals[{layer, Precision::Float32}];
      double to_beat = in_floats;
      for (const Precision precision : graph::kLowerPrecisions) {
        const auto time = totals.find({layer, precision});
        if (time == totals.end() || time->second > to_beat - kLeastGain * in_floats) continue;
        to_beat = time->second;
        trades_[layer].push_back({precision, in_floats - to_beat});
      }
    }
  }

  void note_times(Precision precision, const Sample& sample,
                  std::map<std::pair<size_t, Precision>, double>& best) {
    runtime::check_interruption();
    std::vector<std::optional<double>> times;
    try {
      // The first run brings this precision's weights into the caches.
      switchboard_->run(all(precision), sample);
      times = switchboard_->time_layers(precision, sample);
    } catch (const Error&) {
      if (precision == Precision::Float32) throw;
    }
    for (size_t layer = 0; layer < times.size(); ++layer) {
      if (!times[layer]) continue;
      double& seconds = best.try_emplace({layer, precision}, INFINITY).first->second;
      seconds = std::min(seconds, *times[layer]);
    }
  }

  /// The choice that gives a precision to each layer that gains by it.
  Choice wherever_faster(Precision precision) const {
    Choice choice = all(Precision::Float32);
    for (size_t layer = 0; layer < layers(); ++layer) {
      if (std::ranges::count(trades_[layer], precision, &Trade::precision) != 0) choice[layer] = precision;
    }
    return choice;
  }

  /// Some inputs magnify the error of some layer many times. They decide what fits, so they are the ones to
  /// try.
  void put_hardest_first() {
    const std::span samples = affordable(graph::kLowerPrecisions.size(), 12, 12, 256);
    reporter_.begin("finding the hardest samples", graph::kLowerPrecisions.size());
    std::vector<std::pair<double, size_t>> by_hardness;
    for (size_t i = 0; i < samples.size(); ++i) by_hardness.emplace_back(0, i);
    double largest_median = 0;
    for (const Precision precision : graph::kLowerPrecisions) {
      const Choice choice = wherever_faster(precision);
      reporter_.step();
      if (choice == all(Precision::Float32)) continue;
      const std::vector<double> errors = errors_of(choice, samples);
      const double median = median_of(errors);
      if (!std::isnormal(median)) continue;
      for (size_t i = 0; i < errors.size(); ++i) by_hardness[i].first += errors[i] / median;
      if (median <= largest_median || !std::isfinite(likely_bound(errors))) continue;
      largest_median = median;
      spread_ = likely_bound(errors) / median;
    }
    std::ranges::sort(by_hardness, std::greater());
    std::vector<Sample> sorted;
    for (const auto& [hardness, i] : by_hardness) sorted.push_back(samples[i]);
    std::ranges::move(sorted, samples_.for_search.begin());
  }

  /// Measures each trade alone, unless all those of its precision together make no difference to the budget.
  /// They then get equal shares of that.
  void weigh_trades() {
    constexpr double kNegligible = 0.02;
    std::vector<std::pair<size_t, Trade*>> to_measure;
    for (const Precision precision : graph::kLowerPrecisions) {
      std::vector<std::pair<size_t, Trade*>> alike;
      for (size_t layer = 0; layer < layers(); ++layer) {
        const auto trade = std::ranges::find(trades_[layer], precision, &Trade::precision);
        if (trade != trades_[layer].end()) alike.emplace_back(layer, &*trade);
      }
      const double squared_error =
          alike.empty() ? 0 : squared_error_of(wherever_faster(precision), affordable(1, 1, 2, 8));
      for (const auto& [layer, trade] : alike)
        trade->squared_error = squared_error / static_cast<double>(alike.size());
      if (squared_error <= kNegligible * budget_ * budget_) continue;
      to_measure.insert(to_measure.end(), alike.begin(), alike.end());
      measured_.insert(precision);
    }
    weigh(to_measure, affordable(to_measure.size(), 15, 2, 8));
    for (std::vector<Trade>& trades : trades_)
      std::erase_if(trades, [&](const Trade& trade) { return trade.squared_error > budget_ * budget_; });
  }

  /// For the report: replaces such equal shares with each trade's own.
  void weigh_alone(std::vector<Trade>& reached) {
    std::vector<std::pair<size_t, Trade*>> to_measure;
    for (size_t layer = 0; layer < layers(); ++layer) {
      if (!measured_.contains(reached[layer].precision)) to_measure.emplace_back(layer, &reached[layer]);
    }
    weigh(to_measure, affordable(to_measure.size(), 3, 1, 4));
  }

  void weigh(const std::vector<std::pair<size_t, Trade*>>& trades, std::span<const Sample> samples) {
    reporter_.begin("measuring each layer's error", trades.size());
    for (const auto& [layer, trade] : trades) {
      Choice alone = all(Precision::Float32);
      alone[layer] = trade->precision;
      trade->squared_error = squared_error_of(alone, samples);
      reporter_.step();
    }
  }

  /// How many of the rungs keep the error within the limit.
  size_t count_fitting(std::span<const Rung> rungs, double limit) {
    reporter_.begin("choosing", std::bit_width(rungs.size()) + 1);
    size_t fitting = 0;
    size_t too_many = rungs.size() + 1;
    for (size_t count = rungs.size(); fitting + 1 < too_many; count = (fitting + too_many) / 2) {
      (bound_of(choice_of(climb(rungs.first(count), layers()))) <= limit ? fitting : too_many) = count;
      reporter_.step();
    }
    return fitting;
  }

  vm::ErrorBudget confirm(const vm::Executable& executable) {
    reporter_.begin("confirming", samples_.held_out.size());
    VirtualMachine machine(executable, {.threads = options_.threads});
    const std::string& function = executable.program().functions.front().name;
    vm::ErrorBudget outcome{.max_error = budget_,
                            .search_samples = static_cast<uint32_t>(samples_.for_search.size()),
                            .held_out_samples = static_cast<uint32_t>(samples_.held_out.size())};
    try {
      for (const Sample& sample : samples_.held_out) {
        runtime::check_interruption();
        outcome.measured_error =
            std::max(outcome.measured_error, error_of(machine.run(sample.inputs, function), sample));
        reporter_.step();
      }
    } catch (const Error&) {
      outcome.measured_error = INFINITY;
      return outcome;
    }
    const Sample& sample = samples_.held_out.front();
    outcome.ms = best_ms([&] { machine.run(sample.inputs, function); });
    outcome.float32_ms = best_ms([&] { switchboard_->run(all(Precision::Float32), sample); });
    return outcome;
  }

  static double best_ms(const std::function<void()>& run) {
    constexpr int kRuns = 5;
    double best = INFINITY;
    for (int i = 0; i < kRuns; ++i) {
      const runtime::Stopwatch stopwatch;
      run();
      best = std::min(best, stopwatch.milliseconds());
    }
    return best;
  }

  vm::Executable with_record(const vm::Executable& executable, vm::ErrorBudget outcome,
                             const std::vector<Trade>& reached) const {
    double total = 0;
    for (const Trade& trade : reached) total += trade.squared_error;
    for (size_t layer = 0; layer < layers(); ++layer) {
      const auto& [name, op_type] = switchboard_->layers()[layer];
      const Trade& trade = reached[layer];
      outcome.layers.push_back({{name, op_type},
                                std::string(name_of(trade.precision)),
                                total > 0 ? trade.squared_error / total : 0,
                                1000 * trade.saved_seconds});
    }
    if (options_.warn && choice_of(reached) == all(Precision::Float32)) options_.warn(summarize(outcome));
    vm::Program program = executable.program();
    program.budget = std::move(outcome);
    return vm::Executable(std::move(program));
  }

  const CompileOptions& options_;
  const CompileEdited& compile_;
  double budget_;
  Reporter reporter_;
  Samples samples_;
  Calibrator calibrator_;
  std::optional<Switchboard> switchboard_;
  /// Of a run in float32.
  double run_seconds_ = 0;
  /// How far above the median the errors of a choice reach, if that was not made to suit the samples.
  double spread_ = 1;
  /// By layer.
  std::vector<std::vector<Trade>> trades_;
  /// Those whose trades have been measured one by one.
  std::set<Precision> measured_{Precision::Float32};
};

}  // namespace

vm::Executable fit_budget(const CompileOptions& options, const CompileEdited& compile) {
  check_request(options);
  return Search(options, compile).run();
}

}  // namespace ingot::driver
