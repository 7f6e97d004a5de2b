// Three convolutions of examples/reference, each with a schedule for CPUs and one for GPUs.

#include <gmock/gmock.h>

#include "driver/kernel.h"
#include "examples/reference/large_conv_model.h"
#include "graph/ir/instructions.h"
#include "plan/regions/kernel_builder.h"
#include "plan/schedule.h"
#include "runtime/io/mapped_file.h"
#include "tests/support/tensors.h"
#include "tir/ir/specialize.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot {
namespace {

using testing::HasSubstr;

const driver::CompileOptions kCuda{.target = "cuda:sm_80"};

/// The convolution by its definition, in two or three spatial dimensions, with a kernel of 3 in each.
Tensor convolve(const Tensor& x, const Tensor& w, int64_t pad, DType dtype) {
  const bool has_depth = x.shape().size() == 5;
  const int64_t channels = x.shape()[1], filters = w.shape()[0], side = x.shape().back();
  const int64_t depth = has_depth ? x.shape()[2] : 1, taps = has_depth ? 27 : 9;
  std::vector<int64_t> shape = x.shape();
  shape[1] = filters;
  for (size_t axis = 2; axis < shape.size(); ++axis) shape[axis] += 2 * pad - 2;
  const int64_t width = shape.back(), planes = has_depth ? shape[2] : 1;

  const Tensor y = Tensor::empty(dtype, shape);
  for (int64_t at = 0; at < y.size(); ++at) {
    const int64_t plane = at / (width * width), filter = plane / planes % filters,
                  image = plane / planes / filters;
    double sum = 0;
    for (int64_t term = 0; term < channels * taps; ++term) {
      const int64_t z = has_depth ? plane % planes + term / 9 % 3 - pad : 0;
      const int64_t row = at / width % width + term / 3 % 3 - pad, column = at % width + term % 3 - pad;
      if (z < 0 || z >= depth || row < 0 || row >= side || column < 0 || column >= side) continue;
      sum += x.number_at((((image * channels + term / taps) * depth + z) * side + row) * side + column) *
             w.number_at(filter * channels * taps + term);
    }
    tir::store_scalar(tir::scalar_of(tir::constant(dtype, sum)),
                      static_cast<std::byte*>(y.data()) + at * size_of(dtype));
  }
  return y;
}

struct Case {
  std::string name;
  int64_t pad;
  /// Large enough for two of every tile, the last of them partial where the schedule allows it.
  tir::SizeValues reduced;
  tir::SizeValues full;
  /// What the lowered GPU program holds at full size.
  std::vector<std::string> lines;
  /// The same, when the rules schedule it.
  std::vector<std::string> usual_lines;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }

class Convolution : public testing::TestWithParam<Case> {
 protected:
  static std::string stem() { return INGOT_SOURCE_DIR "/examples/reference/" + GetParam().name; }

  static tir::Function unscheduled(const tir::SizeValues& sizes) {
    return specialize(tir::parse_function(runtime::MappedFile(stem() + ".tir").text()), sizes);
  }

  static tir::Function by_rule(const tir::SizeValues& sizes) {
    return plan::schedule_by_rule(unscheduled(sizes), tir::find_gpu_target(kCuda.target)).function();
  }

  static tir::Function scheduled(const std::string& device, const tir::SizeValues& sizes) {
    tir::Schedule schedule(unscheduled(sizes));
    apply_script(schedule, runtime::MappedFile(stem() + "." + device + ".schedule").text());
    return schedule.function();
  }

  static testing::AssertionResult is_right(const std::vector<Tensor>& arguments, const Tensor& y) {
    return test::is_close(y, convolve(arguments[0], arguments[1], GetParam().pad, y.dtype()));
  }
};

TEST_P(Convolution, RunsOnTheCpu) {
  const tir::Function program = scheduled("cpu", GetParam().reduced);
  const std::vector<Tensor> arguments = test::random_arguments(program, {}, 1);
  VirtualMachine machine(driver::compile_programs({program}));
  EXPECT_TRUE(
      is_right(arguments, machine.run({{"x", arguments[0]}, {"w", arguments[1]}}, program.name)["y"]));
}

TEST_P(Convolution, ThreadsGiveTheRightValues) {
  const tir::Function program = scheduled("gpu", GetParam().reduced);
  const std::vector<Tensor> arguments = test::random_arguments(program, {}, 1);
  tir::interpret(tir::lower(program), arguments);
  EXPECT_TRUE(is_right(arguments, arguments[2]));
}

TEST_P(Convolution, RunsOnTheStandInGpu) {
  for (const tir::Function& program : {scheduled("gpu", GetParam().reduced), by_rule(GetParam().reduced)}) {
    const std::vector<Tensor> arguments = test::random_arguments(program, {}, 1);
    VirtualMachine machine(driver::compile_programs({program}, kCuda));
    EXPECT_TRUE(
        is_right(arguments, machine.run({{"x", arguments[0]}, {"w", arguments[1]}}, program.name)["y"]));
  }
}

TEST_P(Convolution, FullSizeCompilesForCuda) {
  const tir::Function usual = by_rule(GetParam().full);
  for (const tir::Function& program : {scheduled("gpu", GetParam().full), usual})
    EXPECT_EQ(driver::compile_programs({program}, kCuda).signature(program.name).outputs.size(), 1);
  const std::string lowered = to_string(tir::lower(usual, tir::find_gpu_target(kCuda.target)));
  for (const std::string& line : GetParam().usual_lines) EXPECT_THAT(lowered, HasSubstr(line));
}

TEST_P(Convolution, FullSizeCompiles) {
  const tir::Function program = scheduled("cpu", GetParam().full);
  EXPECT_EQ(driver::compile_programs({program}).signature(program.name).outputs.size(), 1);
  const std::string lowered = to_string(tir::lower(scheduled("gpu", GetParam().full)));
  for (const std::string& line : GetParam().lines) EXPECT_THAT(lowered, HasSubstr(line));
}

const Case kCases[] = {
    {"large_conv",
     0,
     {{"batch", 2}, {"channels", 6}, {"filters", 66}, {"side", 7}, {"pad", 0}},
     {{"batch", 512}, {"channels", 128}, {"filters", 256}, {"side", 68}, {"pad", 0}},
     {"y: f32[570949632]) {\n  for n in 512 bound blockIdx.z", "f32[1088] in shared", "f32[2304] in shared",
      "f32[48] in local"},
     {"in 256 bound threadIdx.x"}},
    {"int8_conv3d",
     1,
     {{"channels", 7}, {"filters", 19}, {"depth", 2}, {"side", 9}},
     {{"channels", 128}, {"filters", 128}, {"depth", 18}, {"side", 56}},
     {"in 8 bound threadIdx.y", "in 7 bound threadIdx.x", "i32[16] in local", "i8[2088] in shared"},
     {"in 128 bound threadIdx.x", "reduce_add(i32("}},
    {"thread_reduction",
     1,
     {{"channels", 70}, {"filters", 6}},
     {{"channels", 1024}, {"filters", 1024}},
     {"in 256 bound blockIdx.x", "in 3 bound threadIdx.y", "in 14 bound threadIdx.x", "f32[2] in local",
      "f32[42] in shared", "f32[432] in shared", "f32[576] in shared"},
     {"in 256 bound threadIdx.x"}},
};
INSTANTIATE_TEST_SUITE_P(Cases, Convolution, testing::ValuesIn(kCases), testing::PrintToStringParamName());

TEST(LargeConvModel, TakesItsWeightAtRunTime) {
  for (const driver::CompileOptions& options : {driver::CompileOptions(), kCuda}) {
    VirtualMachine machine(compile(std::vector{examples::large_conv_model(1, 5)}, options));
    const Tensor x = test::random_tensor(DType::F32, {1, 128, 5, 5}, 0);
    for (const uint64_t seed : {1, 2}) {
      const Tensor w = test::random_tensor(DType::F32, {256, 128, 3, 3}, seed);
      const Tensor y = machine.run({{"x", x.to(machine.location())}, {"w", w.to(machine.location())}})["y"];
      EXPECT_TRUE(test::is_close(y, convolve(x, w, 0, DType::F32)));
    }
  }
}

TEST(LargeConvModel, CompilesAtFullSizeWithNoCopyForThePadding) {
  for (const int64_t batch : {128, 512}) {
    const Executable executable = compile(std::vector{examples::large_conv_model(batch)});
    EXPECT_EQ(type_name(executable.signature().outputs.at(0)), fmt::format("f32[{}, 256, 66, 66]", batch));
    for (const vm::CallSite& site : executable.program().call_sites)
      EXPECT_THAT(site.name, Not(HasSubstr("pad")));
  }
}

/// The kernel of the whole model, as the rules for a GPU get it.
plan::RegionCall gpu_kernel(int64_t batch) {
  plan::RegionCall kernel;
  driver::CompileOptions options = kCuda;
  options.after_legalize = [&](const graph::Function& function) {
    EXPECT_EQ(function.nodes.back().as<graph::CallKernel>()->kernel.name.find("pad"), std::string::npos);
    kernel = *function.nodes.back().as<plan::RegionCall>();
    return function;
  };
  compile(std::vector{examples::large_conv_model(batch)}, options);
  return kernel;
}

/// INGOT_GPU_CANDIDATES says how many different schedules to find, all within the GPU's limits. There are
/// over 2,000.
TEST(LargeConvModel, HasManyValidSchedulesForAGpu) {
  const char* given = std::getenv("INGOT_GPU_CANDIDATES");
  const size_t wanted = given != nullptr ? std::atoi(given) : 2;
  const tir::Target target = tir::find_gpu_target(kCuda.target);
  for (const int64_t batch : {128, 512}) {
    const plan::RegionCall kernel = gpu_kernel(batch);
    tir::Knobs usual;
    EXPECT_THAT(to_string(lower(plan::schedule_kernel(kernel, target, usual).schedule.function(), target)),
                HasSubstr("in 256 bound threadIdx.x"));
    // Only the product's own knobs count, and not those of the copies before it.
    std::set<std::string> traces;
    for (uint64_t seed = 0; traces.size() < wanted && seed < 4 * wanted; ++seed) {
      tir::Knobs drawn = tir::Knobs::random(seed);
      plan::Planner planner(kernel.kernel, target, drawn);
      plan::Tiling tiling(planner, kernel.algorithms.back().result);
      kernel.algorithms.back().schedule(planner, tiling);
      if (traces.insert(to_string(planner.trace())).second) lower(planner.function(), target);
    }
    EXPECT_EQ(traces.size(), wanted);
  }
}

}  // namespace
}  // namespace ingot
