#include "tune/measure/model_check.h"

#include <cmath>
#include <thread>

#include "runtime/platform/stopwatch.h"
#include "tir/interpreter/trial.h"
#include "tune/measure/pinning.h"
#include "tune/measure/worker.h"
#include "tune/search/trials.h"
#include "vm/artifact/encoding.h"
#include "vm/benchmark.h"
#include "vm/key_value_cache.h"
#include "vm/sample_inputs.h"

namespace ingot::tune {
namespace {

/// Stands for the whole model among the hashes of kernels.
const std::string kWholeModel;

/// What the worker sends back for one set of sizes.
struct Comparison {
  /// For all calls of each winner's kernel, and last for the whole model.
  std::vector<tir::Timing> timings;
  std::string difference;
  std::string failure;
};

/// One of the two compilations, at one set of sizes.
class Contender {
 public:
  Contender(const vm::Executable& executable, const std::map<std::string, std::string>& hashes, int threads,
            const SizePoint& point)
      : machine_(executable, {.threads = threads, .replay = false}), hashes_(hashes) {
    machine_.set_timing(true);
    for (const vm::Function& function : executable.program().functions) {
      // It has the main function's kernels, and takes a cache that cannot be made up.
      if (function.name == vm::kCachedFunction) continue;
      vm::Inputs& inputs = inputs_[function.name];
      vm::SymbolSizes sizes = vm::make_sample_inputs(function.signature, {}).assumed;
      for (auto& [name, size] : sizes) size = point.named.at(name);
      for (const auto& [name, tensor] : vm::make_sample_inputs(function.signature, {}, sizes).inputs)
        inputs[name] = tensor.to(machine_.location());
    }
  }

  /// Runs every entry function, and returns all their outputs.
  std::vector<Tensor> run() {
    const vm::Program& program = machine_.executable().program();
    std::vector<Tensor> outputs;
    ms_.clear();
    for (const auto& [function, inputs] : inputs_) {
      for (const auto& [name, tensor] : machine_.run(inputs, function)) outputs.push_back(tensor);
      for (const vm::LaunchTiming& launch : machine_.timings()) {
        const vm::CallSite& site = program.call_sites[launch.call_site];
        const auto hash =
            site.calls_host() ? hashes_.end() : hashes_.find(program.kernels[site.kernel].symbol);
        if (hash != hashes_.end()) ms_[hash->second] += launch.seconds * 1e3;
        ms_[kWholeModel] += launch.seconds * 1e3;
      }
    }
    return outputs;
  }

  /// Waits until the other's threads have stopped spinning, and times a run. A short one needs warm caches.
  void take_turn() {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    constexpr double kShortMs = 20;
    if (ms_of(kWholeModel) < kShortMs) run();
    run();
  }

  /// In the last run.
  double ms_of(const std::string& hash) { return ms_[hash]; }
  int threads() const { return machine_.threads(); }

 private:
  VirtualMachine machine_;
  const std::map<std::string, std::string>& hashes_;
  std::map<std::string, vm::Inputs> inputs_;
  std::map<std::string, double> ms_;
};

/// Rounding adds up from layer to layer, and integers may come from comparing floats that are close.
std::string find_difference(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!is_float(expected[i].dtype())) continue;
    const double tolerance = std::sqrt(tir::default_tolerance(expected[i].dtype()));
    if (const auto difference = tir::find_difference(actual[i], expected[i], tolerance)) return *difference;
  }
  return "";
}

/// `pairs` holds each winner's hashes in the untuned model and in the tuned one.
Comparison compare(Contender untuned, Contender tuned, const std::vector<std::array<std::string, 2>>& pairs,
                   double seconds) {
  constexpr size_t kFewestRounds = 5;
  constexpr size_t kMostRounds = 60;
  const runtime::Stopwatch stopwatch;
  const Pinning pinning(tuned.threads());
  const std::vector<Tensor> expected = untuned.run();
  Comparison comparison{.difference = find_difference(tuned.run(), expected)};
  // A model that draws random numbers differs even from itself.
  if (!comparison.difference.empty() && !find_difference(untuned.run(), expected).empty())
    comparison.difference.clear();
  std::vector<std::vector<double>> default_ms(pairs.size());
  std::vector<std::vector<double>> ratios(pairs.size());
  for (size_t round = 0; round < kMostRounds; ++round) {
    if (round > 0 && stopwatch.seconds() > (round < kFewestRounds ? 4 * seconds : seconds)) break;
    untuned.take_turn();
    tuned.take_turn();
    for (size_t i = 0; i < pairs.size(); ++i) {
      default_ms[i].push_back(std::max(untuned.ms_of(pairs[i][0]), 1e-6));
      const double ms = tuned.ms_of(pairs[i][1]);
      ratios[i].push_back(ms > 0 ? ms / default_ms[i].back() : 1);
    }
  }
  for (size_t i = 0; i < pairs.size(); ++i) {
    const double typical = vm::quantile(default_ms[i], 0.5);
    comparison.timings.push_back({"", typical * vm::quantile(ratios[i], 0.5), typical});
  }
  return comparison;
}

/// Fills in a winner's timings from those at each of the workload's sizes, of which it is at `index`.
void fill_in(tir::Record& record, size_t index, const Workload& workload,
             const std::vector<Comparison>& comparisons) {
  const auto task =
      std::ranges::find(workload.tasks, record.kernel, [](const Task& task) { return task.kernel.hash; });
  record.time = microseconds_now();
  for (tir::Timing& timing : record.timings) {
    // A kernel with no symbolic extent has no label, and any of the sizes will do.
    const size_t point =
        std::ranges::find(workload.points, timing.sizes, &SizePoint::label) - workload.points.begin();
    const tir::Timing& measured = comparisons[point % comparisons.size()].timings[index];
    timing.ms = measured.ms / task->weight;
    timing.default_ms = measured.default_ms / task->weight;
  }
  for (const Comparison& comparison : comparisons) {
    if (!comparison.difference.empty())
      record.failure = "the model's output changed: " + comparison.difference;
  }
}

/// The model's gain at each set of sizes, once the kernels that lost are back at their defaults.
std::vector<double> gains_of(const std::vector<tir::Record>& records,
                             const std::vector<Comparison>& comparisons) {
  std::vector<double> gains;
  for (const Comparison& comparison : comparisons) {
    double ms = comparison.timings.back().ms;
    for (size_t i = 0; i < records.size(); ++i) {
      if (!records[i].wins()) ms += comparison.timings[i].default_ms - comparison.timings[i].ms;
    }
    gains.push_back(comparison.timings.back().default_ms / ms);
  }
  return gains;
}

}  // namespace

ModelCheck check_in_model(const Subject& subject, CompileOptions options, const Workload& workload,
                          const std::map<std::string, tir::Record>& winners, tir::Record::Stage stage,
                          double seconds) {
  std::map<std::string, std::string> hashes;
  options.progress = nullptr;
  const vm::Executable tuned = compile_with_winners(subject, options, {.winners = winners}, hashes);
  std::vector<std::array<std::string, 2>> pairs;
  for (const auto& [kernel, record] : winners) pairs.push_back({kernel, record.program});
  pairs.push_back({kWholeModel, kWholeModel});

  Worker worker([&](std::string_view request) {
    const SizePoint& point = *std::ranges::find(workload.points, request, &SizePoint::label);
    try {
      return vm::encode(compare({workload.untuned, workload.hashes, options.threads, point},
                                {tuned, hashes, options.threads, point}, pairs,
                                seconds / static_cast<double>(workload.points.size())));
    } catch (const std::exception& error) {
      return vm::encode(Comparison{.failure = error.what()});
    }
  });
  double timeout_seconds = 60 + 8 * seconds;
  for (const Task& task : workload.tasks) timeout_seconds += task.weight * task.operations / 1e9;
  std::vector<Comparison> comparisons;
  for (const SizePoint& point : workload.points) {
    const Worker::Reply reply = worker.ask(point.label, timeout_seconds);
    if (!reply.failure.empty()) return {.failure = reply.failure};
    vm::decode(std::as_bytes(std::span(reply.bytes)), comparisons.emplace_back());
    if (!comparisons.back().failure.empty()) return {.failure = comparisons.back().failure};
  }

  ModelCheck check;
  for (const auto& [kernel, winner] : winners) {
    check.records.emplace_back(winner).stage = stage;
    fill_in(check.records.back(), check.records.size() - 1, workload, comparisons);
  }
  const std::vector<double> gains = gains_of(check.records, comparisons);
  const bool is_slower = stage == tir::Record::Stage::Model && std::ranges::min(gains) < 1;
  for (tir::Record& record : check.records) {
    if (is_slower && record.wins()) record.failure = "the model as a whole was slower";
  }
  if (std::ranges::none_of(check.records, &tir::Record::wins)) return check;
  for (const double gain : gains) check.gain *= std::pow(gain, 1 / static_cast<double>(gains.size()));
  return check;
}

}  // namespace ingot::tune
