#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <set>

#include "driver/kernel.h"
#include "driver/recorded_choices.h"
#include "tests/driver/twin.h"
#include "tests/tune/support.h"
#include "tir/text/parser.h"
#include "tune/measure/worker.h"
#include "tune/search/search.h"
#include "tune/search/trials.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Stage = tir::Record::Stage;

tune::Subject subject_of(const graph::Function& model) {
  return [model](const CompileOptions& options) { return compile({model}, options); };
}

Value convolve(Twin& twin, const Value& image, const oracle::Point& weight, int64_t groups = 1) {
  const std::vector<oracle::Slide> window(2, {weight[2], 1, 1, weight[2] / 2, weight[2] / 2});
  return twin.curve(Curve::Relu, twin.conv(image, twin.weight(weight, 0.2), window, groups));
}

/// Channels-last, so that no transpose makes a kernel of its own.
template <typename Layers>
Value on_image(Twin& twin, const Shape& shape, const Layers& layers) {
  return twin.transpose(layers(twin.transpose(twin.input(shape), {0, 3, 1, 2})), {0, 2, 3, 1});
}

Value dense(Twin& twin, const Expr& rows, Curve curve = Curve::Relu) {
  return twin.curve(curve, twin.matmul(twin.input({rows, 24}), twin.weight({24, 40})));
}

/// Says that each candidate took a time which follows from its code, and runs nothing.
class MadeUpRunner final : public tune::Runner {
 public:
  void run(const std::vector<std::string>& jobs, const Receiver& receive) override {
    for (size_t i = jobs.size(); i-- > 0;) {
      const tune::Job job = tune::read_job(jobs[i]);
      tune::Outcome outcome;
      const double ms = 0.4 + static_cast<double>(std::hash<std::string>()(job.artifact) % 500) / 1000;
      for (const std::string& sizes : job.sizes) outcome.timings.push_back({sizes, ms, 1});
      if (!receive(i, to_bytes(outcome))) return;
    }
  }
};

std::vector<tir::Record> records_of(const ScratchFile& file, Stage stage) {
  std::vector<tir::Record> records = tir::read_database(file.path);
  std::erase_if(records, [&](const tir::Record& record) { return record.stage != stage; });
  return records;
}

/// A record that says that a candidate won.
tir::Record winning(const tune::Workload& workload, const tune::Task& task,
                    const tune::Candidate& candidate) {
  tir::Record record = tune::record_of(task, candidate.knobs);
  record.machine = tir::machine_of(workload.target, 0);
  record.program = candidate.variant->kernel.hash;
  record.trace = candidate.trace;
  record.stage = Stage::Repeat;
  record.timings = {{"", 1, 2}};
  return record;
}

struct Layer {
  const char* name;
  Value (*build)(Twin&);
};

void PrintTo(const Layer& layer, std::ostream* stream) { *stream << layer.name; }

const Layer kLayers[] = {
    {"matmul", [](Twin& twin) { return dense(twin, 70, Curve::Gelu); }},
    {"symbolic_matmul", [](Twin& twin) { return dense(twin, twin.size({1, 0, 29, 70})); }},
    {"conv",
     [](Twin& twin) {
       return on_image(twin, {1, 11, 13, 12},
                       [&](const Value& x) { return convolve(twin, x, {40, 12, 3, 3}); });
     }},
    {"depthwise",
     [](Twin& twin) {
       return on_image(twin, {1, 9, 15, 64},
                       [&](const Value& x) { return convolve(twin, x, {64, 1, 3, 3}, 64); });
     }},
    {"attention",
     [](Twin& twin) {
       const Value scores = twin.matmul(twin.input({2, 70, 8}), twin.input({2, 8, 40}));
       return twin.matmul(twin.softmax(scores, 2), twin.input({2, 40, 36}));
     }},
    {"norm", [](Twin& twin) { return twin.normalize(twin.input({90, 150}), 1, 1e-5, true); }},
    {"transpose", [](Twin& twin) { return twin.transpose(twin.input({70, 90}), {1, 0}); }},
};

class Knobs : public testing::TestWithParam<Layer> {};

/// Set INGOT_KNOB_DRAWS for a longer run.
TEST_P(Knobs, GiveRightResultsThroughADatabaseWhereverTheyStand) {
  const char* draws = std::getenv("INGOT_KNOB_DRAWS");
  Twin twin;
  twin.output(GetParam().build(twin));
  const tune::Workload workload = tune::find_tasks(subject_of(twin.function()), {}, {});
  ASSERT_EQ(workload.tasks.size(), 1);
  tune::Space space(workload.tasks[0], workload.target);
  for (int seed = 0; seed < (draws != nullptr ? std::atoi(draws) : 3); ++seed) {
    const std::optional<tune::Candidate> candidate = space.draw(seed);
    ASSERT_TRUE(candidate) << seed;
    const tir::Record record = winning(workload, workload.tasks[0], *candidate);
    SCOPED_TRACE(testing::PrintToString(record.knobs));
    EXPECT_EQ(space.make(record.knobs).value().identity(), candidate->identity());
    const ScratchFile file(to_line(record));
    CompileOptions options;
    options.database = file.path;
    options.warn = [](const std::string& warning) { ADD_FAILURE() << warning; };
    EXPECT_TRUE(twin.agrees(options, 2));
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, Knobs, testing::ValuesIn(kLayers),
                         [](const auto& each) { return each.param.name; });

TEST(Records, ChooseTheAlgorithmOfTheirOwnKernelOrElseNothing) {
  Twin twin;
  twin.output(on_image(twin, {1, 6, 6, 4}, [&](const Value& x) {
    // Two convolutions of one shape, which only their epilogues tell apart.
    return twin.apply(tir::Op::Add, x, convolve(twin, convolve(twin, x, {4, 4, 3, 3}), {4, 4, 3, 3}));
  }));
  const tune::Workload workload = tune::find_tasks(subject_of(twin.function()), {}, {});
  ASSERT_EQ(workload.tasks.size(), 2);
  tune::Space space(workload.tasks[0], workload.target);
  const bool is_two = space.untuned().variant->kernel.call().kernel.name.starts_with("winograd2");
  const tir::Record good =
      winning(workload, workload.tasks[0], space.make({{"algorithm.winograd", is_two ? 0 : 2}}).value());
  ASSERT_NE(good.program, good.kernel);

  std::vector<std::string> warnings;
  const auto compile_with = [&](const tir::Record& record) {
    const ScratchFile file(to_line(record));
    CompileOptions options;
    options.database = file.path;
    options.warn = [&](const std::string& warning) { warnings.push_back(warning); };
    warnings.clear();
    return compile({twin.function()}, options);
  };
  const driver::RecordUse use = driver::count_record_use(compile_with(good).program());
  EXPECT_EQ(use.recorded, 1);
  EXPECT_EQ(use.kernels, 2);
  EXPECT_THAT(warnings, IsEmpty());

  std::vector bad(3, good);
  bad[0].trace += "unroll(no_such_loop)\n";
  bad[1].program = "0123456789abcdef";
  bad[2].machine.target = "pentium4";
  for (const tir::Record& record : bad) {
    EXPECT_TRUE(compile_with(record).to_bytes() == workload.untuned.to_bytes());
    EXPECT_THAT(warnings,
                ElementsAre(HasSubstr(&record == &bad[2] ? "are for pentium4" : "no longer replays")));
  }
}

TEST(Worker, SurvivesCrashesAndHangs) {
  tune::Worker worker([](std::string_view request) {
    if (request == "crash") std::raise(SIGSEGV);
    while (request == "hang") pause();
    return std::string(request) + "!";
  });
  EXPECT_THAT(worker.ask("crash", 60).failure, HasSubstr("crashed: Segmentation fault"));
  EXPECT_THAT(worker.ask("hang", 0.05).failure, HasSubstr("more than 0.05 seconds"));
  const std::string large(1 << 20, 'x');
  EXPECT_TRUE(worker.ask(large, 60).bytes == large + "!");
}

TEST(Trials, FailACandidateThatIsWrongOrCrashes) {
  const tir::Function program = tir::parse_function(copy_program("copy", 64));
  const tune::TuneOptions options;
  const tune::Workload workload = tune::find_tasks(
      [&](const CompileOptions& each) { return driver::compile_programs({program}, each, false); }, {}, {});
  tune::Space space(workload.tasks[0], workload.target);
  std::vector<tune::Candidate> candidates;
  for (const char* value : {"X[i] + 0.01", "X[i + 100000000000000]", "X[i]"}) {
    candidates.push_back(space.untuned());
    candidates.back().scheduled = tir::parse_function(copy_program("copy", 64, value));
  }
  std::vector<std::string> failures;
  tune::Trials(workload, options).measure(space, candidates, Stage::Trial, 0, [&](const tir::Record& record) {
    failures.push_back(record.failure);
    EXPECT_EQ(record.gain() > 0, record.failure.empty());
    return true;
  });
  EXPECT_THAT(failures, ElementsAre(HasSubstr("output is wrong"), HasSubstr("crashed"), ""));
}

TEST(Jobs, AreRefusedByAnotherCpu) {
  const tune::Outcome outcome = tune::read_outcome(tune::measure(to_bytes(tune::Job{.cpu = "pentium4"})));
  EXPECT_EQ(outcome.kind, tune::Outcome::Kind::Refused);
  EXPECT_THAT([] { tune::measure("nonsense"); }, ThrowsMessage<Error>(HasSubstr("no measuring job")));
}

TEST(CostModel, CarriesWhatItLearntToANewKernel) {
  // Tall tiles suit large kernels, and short ones small kernels.
  const auto example = [](const std::string& kernel, float size, int64_t rows) {
    const double gain = 1 + 0.02 * static_cast<double>((rows - 6) * (size > 5 ? 1 : -1));
    return tir::Record{.kernel = kernel,
                       .knobs = {{"rows", rows}},
                       .usual = {{"rows", 6}},
                       .timings = {{"", 1, gain}},
                       .features = {size}};
  };
  std::vector<tir::Record> records;
  for (int i = 0; i < 120; ++i)
    records.push_back(example(std::to_string(i % 10), static_cast<float>(i % 10), 1 + i / 10));
  tune::CostModel model;
  model.train(records, "new", std::vector<tir::Knob>{{"rows"}});
  const std::vector<float> gains = model.predict(
      std::vector{example("new", 9, 11), example("new", 9, 2), example("new", 1, 11), example("new", 1, 2)});
  const auto near = [](float gain) { return testing::FloatNear(gain, 0.03); };
  EXPECT_THAT(gains, ElementsAre(near(1.1), near(0.92), near(0.9), near(1.08)));
  EXPECT_THAT([] { tune::CostModel("/no/such/libxgboost.so"); },
              ThrowsMessage<Error>(HasSubstr("needs XGBoost")));
}

TEST(Sizes, FollowALongChainOfFormulasThatEachUseTwoOthers) {
  graph::Builder builder;
  Expr earlier = builder.size("n");
  Expr latest = earlier + 1;
  for (int i = 0; i < 100; ++i) {
    const Expr next = builder.name_size(tir::maximum(earlier, latest) + 1);
    earlier = latest;
    latest = next;
  }
  const tune::SizeLists sizes{{"n", {3, 50}}};
  const std::vector<tune::SizePoint> points = tune::combinations_of(sizes, {builder.finish()});
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[0].evaluate(latest), 104);
  EXPECT_EQ(points[1].evaluate(latest), 151);
}

TEST(Tuner, UsesItsTrialsResumesAndNeverMeasuresACandidateTwice) {
  Twin twin;
  twin.output(dense(twin, twin.size({1, 5, 29, 70})));
  twin.output(twin.curve(Curve::Negate, twin.input({3})));
  const std::string size = twin.function().parameters[0].shape()[0]->name;
  const ScratchFile file;
  MadeUpRunner runner;
  tune::TuneOptions options{.trials = 6, .sizes = {{size, {64, 512}}}, .runner = &runner};
  options.compile.database = file.path;
  EXPECT_EQ(tune::tune({twin.function()}, options).status, "the trials are used up");

  options.trials = 1000;
  options.should_stop = [&] { return records_of(file, Stage::Trial).size() >= 11; };
  const tune::Report report = tune::tune({twin.function()}, options);
  EXPECT_EQ(report.status, "interrupted");
  EXPECT_EQ(report.trials, 5);
  EXPECT_GE(report.tasks[0].trials, 10);
  EXPECT_GT(report.gain, 1);

  const std::vector<tir::Record> trials = records_of(file, Stage::Trial);
  std::set<std::string> distinct;
  for (const tir::Record& record : trials) distinct.insert(record.identity());
  EXPECT_EQ(distinct.size(), 11);
  EXPECT_THAT(trials[0].knobs, IsEmpty());
  EXPECT_EQ(trials[0].timings.at(1).sizes, size + "=512");
  EXPECT_EQ(driver::count_record_use(compile({twin.function()}, options.compile).program()).recorded, 1);
  EXPECT_TRUE(twin.agrees(options.compile, 2));
}

TEST(Tuner, SaysWhenATensorProgramHasNoCandidateLeft) {
  const tir::Function program = tir::parse_function(copy_program("copy", 256));
  const ScratchFile file;
  tune::TuneOptions options{.trials = 2000};
  options.compile.database = file.path;
  const tune::Report report = tune::tune(program, options);
  EXPECT_THAT(report.status, testing::StartsWith("no task has a candidate left"));
  // Vectors of one, two and four registers.
  EXPECT_EQ(report.trials, 3);
  EXPECT_EQ(report.tasks[0].failures, 0);
  EXPECT_EQ(tune::tune(program, options).trials, 0);

  options.sizes = {{"n", {4}}};
  EXPECT_THAT([&] { tune::tune(program, options); },
              ThrowsMessage<Error>(HasSubstr("no symbolic dimension \"n\"")));
}

TEST(Tuner, DropsAWinnerThatLosesInsideTheModel) {
  Twin twin;
  twin.output(dense(twin, 200));
  const tune::Workload workload = tune::find_tasks(subject_of(twin.function()), {}, {});
  tune::Space space(workload.tasks[0], workload.target);
  // With no schedule at all it is many times slower, on any machine and under any load.
  tir::Record record = winning(workload, workload.tasks[0], space.untuned());
  record.trace = "";
  record.knobs = {{"product.rows", 1}};
  const ScratchFile file;
  tune::TuneOptions options{.trials = 1};
  options.compile.database = file.path;
  options.compile.threads = record.machine.threads = 1;
  tir::append_to_database(file.path, {&record, 1});
  EXPECT_EQ(tune::tune({twin.function()}, options).model_gain, 1);
  EXPECT_EQ(records_of(file, Stage::Model).size(), 1);
  EXPECT_EQ(driver::count_record_use(compile({twin.function()}, options.compile).program()).recorded, 0);
}

}  // namespace
}  // namespace ingot::test
