// The VM on a GPU: where tensors lie, what is copied, and which calls reach the driver.

#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "driver/kernel.h"
#include "graph/ops/call.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "runtime/core/device.h"
#include "tests/support/tensors.h"
#include "tir/text/parser.h"
#include "vm/machine/observer.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

/// Sets a variable of the environment for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

/// How often an action calls each function of the stand-in libraries.
std::map<std::string, int> calls_of(const std::function<void()>& action) {
  const Setting trace("INGOT_STAND_IN_TRACE", "1");
  testing::internal::CaptureStderr();
  const std::string error = error_of(action);
  std::istringstream words(testing::internal::GetCapturedStderr());
  EXPECT_EQ(error, "no error");
  std::map<std::string, int> counts;
  for (std::string word; words >> word;) ++counts[word];
  return counts;
}

constexpr int64_t kWidth = 256;

Tensor rows_of(int64_t rows, uint64_t seed = 0) { return random_tensor(DType::F32, {rows, kWidth}, seed); }

/// y = tanh(x × weight): a call of cuBLAS and then a generated kernel.
Executable compile_layer(const std::string& target) {
  graph::Builder builder;
  const graph::Value x = builder.parameter("x", {DType::F32, {builder.size("rows"), kWidth}});
  const graph::Value product = graph::matmul(builder, x, graph::constant(rows_of(kWidth, 7)));
  builder.result("y", graph::apply(builder, tir::Op::Tanh, {product}));
  return compile({builder.finish()}, {.target = target});
}

const Executable& layer() {
  static const Executable executable = compile_layer("cuda:sm_80");
  return executable;
}

Tensor run(VirtualMachine& machine, const Tensor& x) { return machine.run_positional({&x, 1})[0]; }

testing::AssertionResult is_layer_of(const Tensor& y, const Tensor& x) {
  static VirtualMachine on_cpu(compile_layer("native"), {.threads = 1});
  return is_close(y.to(Location::host()), run(on_cpu, x.to(Location::host())), 1e-4);
}

TEST(DeviceTensor, MovesBothWaysAndCannotBeReadThere) {
  const Tensor original = rows_of(3);
  const Tensor moved = original.to(Location::cuda());
  EXPECT_EQ(moved.location(), Location::cuda());
  EXPECT_EQ(moved.to(Location::cuda()).data(), moved.data());
  EXPECT_NE(moved.clone().data(), moved.data());
  EXPECT_TRUE(is_close(moved.clone().reshaped({3 * kWidth}).to(Location::host()),
                       original.reshaped({3 * kWidth}), 0));
  EXPECT_EQ(rows_of(0).to(Location::cuda()).to(Location::host()).shape(), rows_of(0).shape());
  EXPECT_THAT(error_of([&] { moved.values<float>(); }), HasSubstr("is on cuda:0: move it to the host"));
  EXPECT_THAT(error_of([&] { original.to(Location::cuda(5)); }), HasSubstr("there is no GPU 5"));
  VirtualMachine on_cpu(compile_layer("native"), {.threads = 1});
  EXPECT_THAT(error_of([&] { run(on_cpu, moved); }), HasSubstr("input \"x\" is on cuda:0"));
}

TEST(DeviceTensor, ReusesMemoryThatWasDropped) {
  rows_of(5).to(Location::cuda());
  EXPECT_EQ(calls_of([] { rows_of(5).to(Location::cuda()); })["cuMemAlloc_v2"], 0);
}

TEST(GpuMachine, KeepsTensorsOnTheDeviceBetweenRuns) {
  VirtualMachine machine(layer(), {.outputs_on_device = true});
  Tensor state = rows_of(2).to(machine.location());
  for (int step = 0; step < 6; ++step) {
    Tensor next;
    auto calls = calls_of([&] { next = run(machine, state); });
    EXPECT_EQ(calls["cuMemcpyHtoDAsync_v2"] + calls["cuMemcpyDtoHAsync_v2"] + calls["cuMemcpyDtoDAsync_v2"],
              0);
    EXPECT_EQ(next.location(), Location::cuda());
    EXPECT_TRUE(is_layer_of(next, state));
    state = next;
  }
}

TEST(GpuMachine, TakesADeviceInputThatIsNotAlignedForVectors) {
  const Tensor whole = rows_of(3).to(Location::cuda());
  const Tensor shifted(DType::F32, {2, kWidth}, static_cast<float*>(whole.data()) + 1, nullptr,
                       whole.location());
  VirtualMachine machine(layer());
  EXPECT_TRUE(is_layer_of(run(machine, shifted), shifted));
  const Tensor x = rows_of(2);
  EXPECT_THAT(error_of([&] { machine.run_into({&x, 1}, {&shifted, 1}); }),
              HasSubstr("\"y\" is not aligned to 16"));
}

TEST(GpuMachine, WritesIntoTheCallersTensorsAnywhere) {
  VirtualMachine machine(layer());
  const Tensor x = rows_of(3);
  for (const Location location : {Location::host(), Location::cuda()}) {
    const Tensor y = rows_of(3, 1).to(location);
    machine.run_into({&x, 1}, {&y, 1});
    EXPECT_TRUE(is_layer_of(y, x));
    const Tensor wrong = rows_of(4).to(location);
    EXPECT_THAT(error_of([&] { machine.run_into({&x, 1}, {&wrong, 1}); }),
                HasSubstr("output \"y\": it is f32[3, 256]"));
  }
  EXPECT_TRUE(is_layer_of(run(machine, x), x));
}

TEST(GpuMachine, LoadsCodeAndWeightsOnceForAllMachines) {
  const Executable executable = compile_layer("cuda:sm_80");
  auto first = calls_of([&] { const VirtualMachine machine(executable); });
  auto second = calls_of([&] { const VirtualMachine machine(executable); });
  EXPECT_GT(first["cuModuleLoadDataEx"], 0);
  EXPECT_EQ(second["cuModuleLoadDataEx"], 0);
  EXPECT_EQ(first["cuMemcpyHtoDAsync_v2"] - second["cuMemcpyHtoDAsync_v2"], 1);
  EXPECT_EQ(second["cuStreamCreate"], second["cuStreamDestroy_v2"]);
  EXPECT_EQ(second["cuEventCreate"], second["cuEventDestroy_v2"]);
  EXPECT_EQ(second["cuCtxPushCurrent_v2"], second["cuCtxPopCurrent_v2"]);
}

/// Two kernels, a call of cuBLAS, and two more kernels.
Executable compile_chain() {
  graph::Builder builder;
  graph::Value value = builder.parameter("x", {DType::F32, {builder.size("rows"), kWidth}});
  const tir::Function mirror = tir::parse_function(R"(func mirror<n>(X: f32[n, 256], Y: f32[n, 256]) {
    for i in n bound blockIdx.x { for t in 256 bound threadIdx.x { Y[i, t] = X[i, 255 - t] * 0.5 } }
  })");
  const auto mirror_twice = [&] {
    for (int i = 0; i < 2; ++i) value = graph::call(builder, mirror, {value})[0];
  };
  mirror_twice();
  value = graph::matmul(builder, value, graph::constant(rows_of(kWidth, 7)));
  mirror_twice();
  builder.result("y", value);
  return compile({builder.finish()}, {.target = "cuda:sm_80"});
}

const Executable& chain() {
  static const Executable executable = compile_chain();
  return executable;
}

testing::AssertionResult is_chain_of(const Tensor& y, const Tensor& x) {
  static VirtualMachine never_replayed(chain(), {.replay = false});
  return is_close(y, run(never_replayed, x), 0);
}

TEST(GpuMachine, ReplaysTheKernelsBetweenProductsAsGraphsForEachShapeThatRepeats) {
  for (const bool replay : {true, false}) {
    VirtualMachine machine(chain(), {.replay = replay});
    for (int round = 0; round < 4; ++round) {
      for (const int64_t rows : {5, 2}) {
        const Tensor x = rows_of(rows, round);
        Tensor y;
        auto calls = calls_of([&] { y = run(machine, x); });
        EXPECT_TRUE(is_chain_of(y, x));
        if (round < 2) continue;
        EXPECT_EQ(calls["cuGraphLaunch"], replay ? 2 : 0);
        EXPECT_EQ(calls["cuLaunchKernel"], replay ? 0 : 4);
        EXPECT_EQ(calls["cublasLtMatmul"], 1);
        EXPECT_EQ(calls["cuMemAlloc_v2"] + calls["cublasLtMatmulAlgoGetHeuristic"] + calls["cuGraphCreate"],
                  0);
      }
    }
    // Memory moves as it grows, which no graph may miss.
    for (const int64_t rows : {40, 5, 5, 0, 5})
      EXPECT_TRUE(is_chain_of(run(machine, rows_of(rows)), rows_of(rows)));
  }
}

TEST(GpuMachine, ReplaysAProductThatCublasRefuses) {
  const Setting refusal("INGOT_STAND_IN_REFUSAL", "none_found");
  VirtualMachine machine(layer());
  for (int round = 0; round < 3; ++round) {
    const Tensor x = rows_of(2, round);
    Tensor y;
    auto calls = calls_of([&] { y = run(machine, x); });
    EXPECT_TRUE(is_layer_of(y, x));
    EXPECT_EQ(calls["cublasLtMatmul"], 0);
    EXPECT_EQ(calls["cublasLtMatmulAlgoGetHeuristic"], round == 0 ? 1 : 0);
    EXPECT_EQ(calls["cuModuleLoadDataEx"], round == 0 ? 1 : 0);
  }
}

TEST(GpuMachine, TimesLaunchesWithEvents) {
  VirtualMachine machine(layer());
  machine.set_timing(true);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(calls_of([&] { run(machine, rows_of(2)); })["cuGraphLaunch"], 0);
    const std::span<const vm::LaunchTiming> timings = machine.timings();
    ASSERT_EQ(timings.size(), 2);
    EXPECT_GE(timings[1].start_seconds, timings[0].start_seconds + timings[0].seconds);
    EXPECT_GT(timings[1].seconds, 0);
    EXPECT_GT(machine.device_seconds(), 0);
  }
}

TEST(GpuMachine, ReportsTheFirstKernelThatFailedAndThenWorksAgain) {
  graph::Builder builder;
  graph::Value value = builder.parameter("table", {DType::F32, {4}});
  const tir::Function pick = tir::parse_function(R"(func pick(T: f32[4], I: i64[4], Y: f32[4]) {
    for t in 4 bound threadIdx.x { Y[t] = T[checked_index(I[t], 4, 1)] }
  })");
  for (const char* name : {"first", "second"}) {
    builder.set_origins({{name, "Gather", 13}});
    value = graph::call(builder, pick, {value, builder.parameter(name, {DType::I64, {4}})})[0];
  }
  builder.result("y", value);
  VirtualMachine machine(compile({builder.finish()}, {.target = "cuda:sm_80"}));
  const Tensor table = Tensor::from<float>({4}, {1, 2, 3, 4});
  const Tensor good = Tensor::from<int64_t>({4}, {1, 2, 3, 0});
  const Tensor bad = Tensor::from<int64_t>({4}, {0, 0, 4, -1});
  // The later rounds are replays.
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(error_of([&] { machine.run_positional(std::array{table, bad, bad}); }),
                HasSubstr("node \"first\""));
    EXPECT_THAT(error_of([&] { machine.run_positional(std::array{table, good, bad}); }),
                HasSubstr("node \"second\""));
    EXPECT_TRUE(is_close(machine.run_positional(std::array{table, good, good})[0],
                         Tensor::from<float>({4}, {3, 4, 1, 2})));
  }
}

TEST(GpuMachine, WorksAgainAfterRunningOutOfMemory) {
  VirtualMachine machine(layer());
  {
    const Setting memory("INGOT_STAND_IN_MEMORY", "1000000");
    EXPECT_THAT(error_of([&] { run(machine, Tensor::zeros(DType::F32, {4000, kWidth})); }),
                HasSubstr("is out of memory"));
  }
  EXPECT_TRUE(is_layer_of(run(machine, rows_of(2)), rows_of(2)));
}

TEST(GpuMachine, FinishesWhatItHasQueuedWhenItIsCancelled) {
  struct : vm::Observer {
    void on_launch(uint32_t, const runtime::KernelCall&) override { machine.cancel(); }
    VirtualMachine machine{layer()};
  } canceller;
  VirtualMachine& machine = canceller.machine;
  machine.set_observer(&canceller);
  auto calls = calls_of([&] { EXPECT_THROW(run(machine, rows_of(3)), Cancelled); });
  EXPECT_EQ(calls["cublasLtMatmul"], 1);
  EXPECT_EQ(calls["cuLaunchKernel"], 0);
  machine.set_observer(nullptr);
  machine.resume();
  EXPECT_TRUE(is_layer_of(run(machine, rows_of(2)), rows_of(2)));
}

TEST(GpuMachine, RunsBesideOthersOnSeveralThreads) {
  std::vector<Tensor> results(3);
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&, i] {
        VirtualMachine machine(layer());
        for (int round = 0; round < 4; ++round) results[i] = run(machine, rows_of(2, i));
      });
    }
  }
  for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(is_layer_of(results[i], rows_of(2, i)));
}

TEST(GpuDevice, CopiesRangesThatOverlap) {
  const std::unique_ptr<runtime::Device> device = runtime::make_cuda_device(0, true);
  const Tensor bytes = Tensor::from<uint8_t>({6}, {1, 2, 3, 4, 5, 6}).to(Location::cuda());
  auto* start = static_cast<uint8_t*>(bytes.data());
  device->copy(start + 2, start, 4, runtime::CopyDirection::WithinDevice);
  device->synchronize();
  EXPECT_TRUE(is_close(bytes.to(Location::host()), Tensor::from<uint8_t>({6}, {1, 2, 1, 2, 3, 4})));
}

TEST(GpuDevice, ReplaysCopiesInOrder) {
  const std::unique_ptr<runtime::Device> device = runtime::make_cuda_device(0, true);
  const Tensor bytes = Tensor::from<uint8_t>({6}, {1, 2, 3, 4, 5, 6}).to(Location::cuda());
  auto* start = static_cast<uint8_t*>(bytes.data());
  for (int round = 0; round < 3; ++round) {
    auto calls = calls_of([&] {
      device->copy(start + 1, start, 5, runtime::CopyDirection::WithinDevice);
      device->synchronize();
    });
    EXPECT_EQ(calls["cuGraphLaunch"], round == 0 ? 0 : 1);
  }
  EXPECT_TRUE(is_close(bytes.to(Location::host()), Tensor::from<uint8_t>({6}, {1, 1, 1, 1, 2, 3})));
}

}  // namespace
}  // namespace ingot::test
