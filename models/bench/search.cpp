// Does the guided search, started from random knobs, reach in 100 trials what random search reaches in 300?
//
//     search_benchmark DATABASE [WORKLOAD]...
//
// All searches of a workload share their timings: a candidate is measured the first time that any of them
// asks for it, and looked up in the database from then on. So a rerun resumes. A search sees only what it
// asked for.
//
// The best of hundreds of short timings is mostly the luckiest. So, as in the tuner, a search picks among its
// best few by a second measurement, and what it reached is the speed of that pick in further ones.

#include "tune/search/search.h"

#include <algorithm>
#include <cstdio>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "runtime/core/text.h"
#include "tir/database/database.h"
#include "tir/interpreter/trial.h"
#include "tune/search/trials.h"
#include "vm/benchmark.h"

namespace ingot {
namespace {

constexpr size_t kSeeds = 5;
constexpr size_t kGuidedTrials = 100;
constexpr size_t kRandomTrials = 300;
constexpr size_t kBatch = 8;
constexpr size_t kFinalists = 3;
constexpr size_t kRepeats = 5;
/// Each random search draws its trials from this many random candidates, which saves measuring 1,500.
constexpr size_t kPool = 600;

graph::Value weight(std::vector<int64_t> shape) {
  return graph::constant(tir::random_tensor(DType::F32, std::move(shape), 0));
}

graph::Function matmul(int64_t rows, int64_t depth, int64_t columns) {
  graph::Builder builder;
  const graph::Value x = builder.parameter("x", {DType::F32, {rows, depth}});
  builder.result("y", graph::matmul(builder, x, weight({depth, columns})));
  return builder.finish();
}

/// Channels-last, as inside a model.
graph::Function conv(int64_t side, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  graph::Builder builder;
  const graph::Value x = builder.parameter("x", {DType::F32, {1, side, side, inputs}});
  const graph::WindowAxis axis{
      .kernel = kernel, .stride = stride, .pad_before = kernel / 2, .pad_after = kernel / 2};
  const graph::Value y = graph::conv(builder, graph::transpose(builder, x, {0, 3, 1, 2}),
                                     weight({outputs, inputs, kernel, kernel}), {axis, axis});
  builder.result("y", graph::transpose(builder, y, {0, 2, 3, 1}));
  return builder.finish();
}

/// One workload, with every timing taken so far.
class Contest {
 public:
  Contest(const graph::Function& model, const std::string& database)
      : database_(database),
        workload_(
            tune::find_tasks([&](const CompileOptions& each) { return compile({model}, each); }, {}, {})),
        space_(workload_.tasks.at(0), workload_.target),
        trials_(workload_, options_) {
    tir::append_to_database(database, {});
    for (const tir::Record& record : tir::read_database(database)) {
      if (record.kernel == space_.task().kernel.hash && record.machine == trials_.machine()) note(record);
    }
  }

  /// For each seed, the best gain over the default.
  std::vector<double> search_at_random() {
    std::vector<tir::Record> pool;
    tune::Search search(space_, kSeeds);
    while (pool.size() < kPool) measure(search.draw(std::min(kBatch, kPool - pool.size())), search, pool);
    std::vector<double> bests;
    for (size_t seed = 0; seed < kSeeds; ++seed) {
      std::ranges::shuffle(pool, std::mt19937_64(seed));
      bests.push_back(best_of(std::span(pool).first(kRandomTrials)));
    }
    return bests;
  }

  std::vector<double> search_with_model() {
    std::vector<double> bests;
    for (size_t seed = 0; seed < kSeeds; ++seed) {
      std::vector<tir::Record> seen;
      tune::Search search(space_, seed);
      tune::CostModel model;
      measure(search.draw(2 * kBatch), search, seen);
      while (seen.size() < kGuidedTrials)
        measure(search.evolve(std::min(kBatch, kGuidedTrials - seen.size()), model, seen), search, seen);
      bests.push_back(best_of(seen));
    }
    return bests;
  }

 private:
  void note(const tir::Record& record) { known_[record.identity()].push_back(record); }

  void measure_anew(const std::vector<tune::Candidate>& candidates, tir::Record::Stage stage) {
    trials_.measure(space_, candidates, stage, 0, [&](const tir::Record& record) {
      tir::append_to_database(database_, {&record, 1});
      note(record);
      return true;
    });
  }

  /// The trial is measurement zero.
  double gain_in(size_t measurement, const tir::Record& trial) {
    const std::vector<tir::Record>& records = known_.at(trial.identity());
    if (records.size() <= measurement)
      measure_anew({space_.make(trial.knobs).value()}, tir::Record::Stage::Repeat);
    return records.at(measurement).gain();
  }

  double best_of(std::span<tir::Record> trials) {
    std::ranges::sort(trials, std::greater(), &tir::Record::gain);
    const tir::Record pick = std::ranges::max(trials.first(kFinalists), {},
                                              [&](const tir::Record& trial) { return gain_in(1, trial); });
    std::vector<double> gains;
    for (size_t i = 0; i < kRepeats; ++i) gains.push_back(gain_in(2 + i, pick));
    return vm::quantile(gains, 0.5);
  }

  void measure(const std::vector<tune::Candidate>& candidates, tune::Search& search,
               std::vector<tir::Record>& seen) {
    if (candidates.empty()) throw Error("the space has only {} candidates on this CPU", seen.size());
    std::vector<tune::Candidate> unknown = candidates;
    std::erase_if(unknown,
                  [&](const tune::Candidate& candidate) { return known_.contains(candidate.identity()); });
    measure_anew(unknown, tir::Record::Stage::Trial);
    for (const tune::Candidate& candidate : candidates) {
      const tir::Record& shared = known_.at(candidate.identity()).front();
      tir::Record& record = seen.emplace_back(tune::record_of(space_.task(), candidate.knobs));
      std::tie(record.program, record.trace, record.timings, record.failure) =
          std::tie(shared.program, shared.trace, shared.timings, shared.failure);
      search.learn(record);
    }
  }

  std::string database_;
  tune::TuneOptions options_;
  tune::Workload workload_;
  tune::Space space_;
  tune::Trials trials_;
  std::map<std::string, std::vector<tir::Record>> known_;
};

void run(const std::string& database, const std::vector<std::string>& wanted) {
  const std::map<std::string, graph::Function> workloads{{"matmul", matmul(128, 384, 384)},
                                                         {"conv", conv(28, 128, 128, 3, 1)},
                                                         {"strided_conv", conv(28, 128, 256, 3, 2)}};
  for (const std::string& name : wanted) {
    if (!workloads.contains(name))
      throw Error("the workloads are {}",
                  runtime::quoted_names(workloads, [](const auto& entry) { return entry.first; }));
  }
  const auto describe = [](std::vector<double> bests) {
    const std::string each =
        runtime::join(bests, " ", [](double best) { return fmt::format("{:.3f}", best); });
    return fmt::format("{:.3f} ({})", vm::quantile(bests, 0.5), each);
  };
  fmt::print("The best speed over the default's: the median, and each seed's.\n\n");
  fmt::print("| workload | guided, {} trials | random, {} trials |\n|---|---|---|\n", kGuidedTrials,
             kRandomTrials);
  for (const auto& [name, model] : workloads) {
    if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
    Contest contest(model, database);
    const std::vector<double> random = contest.search_at_random();
    const std::vector<double> guided = contest.search_with_model();
    fmt::print("| {} | {} | {} |\n", name, describe(guided), describe(random));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace ingot

int main(int count, char** words) try {
  if (count < 2) throw ingot::Error("usage: search_benchmark DATABASE [WORKLOAD]...");
  ingot::run(words[1], {words + 2, words + count});
  return 0;
} catch (const ingot::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
