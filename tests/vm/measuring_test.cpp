// Sample inputs, benchmarks and profiles.

#include <link.h>

#include "runtime/core/text.h"
#include "tests/vm/support.h"
#include "vm/machine/recording.h"
#include "vm/profile_report.h"
#include "vm/sample_inputs.h"

namespace ingot::vm {
namespace {

using namespace ::testing;

const Signature kSignature{{{"ids", DType::I64, {"batch", "seq"}}, {"x", DType::F32, {"seq", 3, ""}}}, {}};

TEST(SampleInputs, AreValidAndRepeatable) {
  const SampleInputs sample = make_sample_inputs(kSignature, {}, {{"x[2]", 4}});
  EXPECT_THAT(sample.assumed, ElementsAre(Pair("batch", 1), Pair("seq", 128)));
  EXPECT_EQ(sample.inputs.at("x").type_name(), "f32[128, 3, 4]");

  const std::span<int64_t> ids = sample.inputs.at("ids").values<int64_t>();
  EXPECT_THAT(std::ranges::count(ids, 1), AllOf(Gt(96), Lt(128)));
  EXPECT_EQ(std::ranges::count(ids, 0) + std::ranges::count(ids, 1), 128);
  const auto [least, most] = std::ranges::minmax(sample.inputs.at("x").values<float>());
  EXPECT_NEAR(least, -0.99, 0.01);
  EXPECT_NEAR(most, 0.99, 0.01);
  EXPECT_TRUE(std::ranges::equal(ids, make_sample_inputs(kSignature, {}).inputs.at("ids").values<int64_t>()));
}

TEST(SampleInputs, FollowWhatIsGiven) {
  const Inputs given{{"ids", Tensor::zeros(DType::I64, {2, 7})}};
  const SampleInputs sample = make_sample_inputs(kSignature, given);
  EXPECT_EQ(sample.inputs.at("ids").data(), given.at("ids").data());
  EXPECT_EQ(sample.inputs.at("x").type_name(), "f32[7, 3, 128]");
  EXPECT_ERROR(make_sample_inputs(kSignature, given, {{"seq", 8}}),
               R"("seq" is set to 8, but input "ids" makes it 7)");
  EXPECT_ERROR(make_sample_inputs(kSignature, {}, {{"n", 8}}), R"(dimensions: "batch", "seq", "x[2]")");
  EXPECT_ERROR(make_sample_inputs(kSignature, {{"y", Tensor()}}), "no input \"y\"");
}

TEST(Benchmark, QuantilesInterpolate) {
  std::vector<double> samples{40, 10, 30, 20};
  EXPECT_DOUBLE_EQ(quantile(samples, 0.5), 25);
  EXPECT_DOUBLE_EQ(quantile(samples, 0.9), 37);
  EXPECT_DOUBLE_EQ(quantile(samples, 0), 10);
  EXPECT_DOUBLE_EQ(quantile(samples, 1), 40);
}

TEST(Benchmark, MakesTheRunsAskedFor) {
  VirtualMachine machine{Executable(two_layers())};
  const Inputs inputs{{"x", random_floats({3, 5})}};
  const Latency latency = benchmark(machine, inputs, {.runs = 7});
  EXPECT_EQ(latency.runs, 7);
  EXPECT_THAT(latency.median_ms, AllOf(Ge(latency.min_ms), Le(latency.p90_ms)));
  EXPECT_EQ(benchmark(machine, inputs, {.min_seconds = 0}).runs, 1);
  EXPECT_ERROR(benchmark(machine, inputs, {.runs = 0}), "at least 1");
  EXPECT_ERROR(benchmark(machine, inputs, {.min_seconds = -1}), "-1 seconds");
}

TEST(Profile, CountsTheCallSitesThatRan) {
  VirtualMachine machine{Executable(two_layers())};
  const Inputs inputs{{"x", random_floats({3, 5})}};
  const Profile result = profile(machine, inputs, {{.runs = 1}, false});
  ASSERT_EQ(result.kernels.size(), 1);
  EXPECT_EQ(result.kernels[0].name, "bias_tanh");
  EXPECT_EQ(result.kernels[0].calls, 2);
  EXPECT_THAT(result.kernels[0].total_ms, AllOf(Ge(0), Le(result.total_ms)));
  EXPECT_EQ(result.timeline.size(), 2);
  EXPECT_EQ(result.memory.working, 3 * 5 * sizeof(float));
  EXPECT_FALSE(result.roofline);
  machine.run(inputs);
  EXPECT_TRUE(machine.timings().empty());
}

TEST(Profile, JoinsThePhasesOfACall) {
  const Formula elements{KernelSize{0}, 3.0, IntegerOp::Mul};
  Program program;
  program.call_sites.resize(2);
  program.call_sites[0].work = {
      1, {{Operand::Role::Output, DType::F16, {{KernelSize{0}}}, elements}}, elements};
  program.call_sites[1].phase = 1;
  Recording recording(program);
  // Two calls, of sizes 10 and 20. The first phase has no tasks in one, and the second is in a loop.
  for (const auto& [site, scalars] : std::vector<std::pair<uint32_t, std::vector<int64_t>>>{
           {0, {10}}, {1, {10, 0}}, {1, {10, 1}}, {1, {20, 0}}, {1, {20, 1}}}) {
    recording.on_launch(site, {.scalars = scalars});
  }
  EXPECT_THAT(recording.totals(),
              ElementsAre(FieldsAre(2, 3 * 30, 0, 2 * 30, " -> f16[10]"), FieldsAre(0, 0, 0, 0, "")));
  EXPECT_ERROR(evaluate(elements, {}), "a size that its launch lacks");
  EXPECT_ERROR(evaluate({1.0, IntegerOp::Add}, {}), "lacks an operand");
}

const Profile kProfile{
    .total_ms = 10,
    .overhead_ms = 0.5,
    .runs = 3,
    .threads = 2,
    .kernels = {{{1, 4, 8e6, 2e6}, "conv_relu", {{"/features/block1/Conv", "Conv"}, {"r", "Relu"}}, "f32[1]"},
                {{2, 3}, "matmul", {{" =1+\"1\"", "MatMul"}}},
                {{1, 2}, "matmul", {{"/features/block2/a/MatMul", "MatMul"}}},
                {{1, 0.5}, "copy"}},
    .memory = {.weights = 2'000'000, .working = 3000}};

TEST(Profile, FitsATable) {
  EXPECT_EQ(profile_table(kProfile, 50), R"(   ms  share  calls  kernel     ONNX nodes
4.000  40.0%      1  conv_relu  .../block1/Conv +1
3.000  30.0%      2  matmul      =1+"1"
2.000  20.0%      1  matmul     ...block2/a/MatMul
0.500   5.0%      1  copy

   ms  share  calls  operator
5.000  50.0%      3  MatMul
4.000  40.0%      1  Conv
0.500   5.0%      1  (other)

10.000 ms an inference, 9.500 ms in kernels,
  0.500 ms in the VM
peak memory: 2.0 MB, weights 2.0 MB,
  working 3.0 kB, inputs and outputs 0 B
runs: 3, threads: 2
)");
  EXPECT_THAT(profile_table(kProfile, 160),
              ContainsRegex(" 2.0 +0.5 .*/features/block1/Conv \\+1 +f32\\[1\\]\n"));
}

TEST(Profile, GroupsByScopeDeepEnoughToTell) {
  const auto names = [](const Grouping& grouping) {
    return runtime::join(group_kernels(kProfile, grouping), " ", &GroupProfile::name);
  };
  EXPECT_EQ(names({Grouping::By::Scope, 1}), "/features (top)");
  EXPECT_EQ(names({Grouping::By::Scope}), "/features/block1 (top) /features/block2");
  EXPECT_EQ(names({Grouping::By::Scope, 9}), "/features/block1 (top) /features/block2/a");
  EXPECT_EQ(names({Grouping::By::Kernel}), "matmul conv_relu copy");
}

TEST(Profile, KeepsNamesAsTextInCsv) {
  EXPECT_THAT(profile_csv(kProfile), HasSubstr(R"(
"conv_relu","Conv","/features/block1/Conv | r","f32[1]",1,4.000000,0.4000,8000000,2000000,2.000,0.500,,0.000000,0.000000,none,""
"matmul","MatMul","' =1+""1""","",2,3.000000,)"));
}

TEST(Debugger, CanReadTheKernelsWhileTheyAreLoaded) {
  const VirtualMachine machine{Executable(two_layers())};
  std::vector<std::string> files;
  const auto note = [](dl_phdr_info* library, size_t, void* list) {
    if (std::string_view(library->dlpi_name).starts_with("/proc/"))
      static_cast<std::vector<std::string>*>(list)->push_back(contents_of(library->dlpi_name));
    return 0;
  };
  dl_iterate_phdr(note, &files);
  EXPECT_TRUE(std::ranges::count(files, machine.executable().program().machine_code) > 0);
}

}  // namespace
}  // namespace ingot::vm
