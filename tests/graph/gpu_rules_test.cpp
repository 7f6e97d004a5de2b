// Takes small graphs through the choices, rules and lowering for a GPU, and interprets the threads that
// result. They must compute what the original graph's plain loops do, with no race and no access out of
// bounds.

#include <gmock/gmock.h>

#include "graph/passes/passes.h"
#include "graph/passes/select_gpu_algorithms.h"
#include "tests/graph/gpu_cases.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
#include "tir/rules/rules.h"
#include "tir/schedule/script.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

/// An array that is indexed by a variable would have to live in memory.
bool fits_registers(const tir::Function& kernel) {
  return std::ranges::all_of(accesses_of(kernel.body), [](const tir::Access& access) {
    return access.buffer->scope != "local" || variables_of(access.indices[0]).empty();
  });
}

class GpuRules : public testing::TestWithParam<GpuCase> {
 protected:
  /// Returns the lowered kernels and the knobs that their rules asked.
  static std::string check(const std::function<tir::Knobs()>& make_knobs) {
    Sketch sketch;
    const Function original = sketch.returning({GetParam().build(sketch)});
    const tir::Target target = tir::find_gpu_target(GetParam().target);
    std::string text;
    const auto lowered = [&](const tir::Function& kernel) {
      tir::Knobs knobs = make_knobs();
      // What is lowered is the trace, as its text gives it to anyone.
      tir::Schedule replayed(kernel);
      apply_script(replayed, to_string(schedule_by_rule(kernel, target, knobs).trace()));
      tir::Function result = lower(replayed.function(), target);
      EXPECT_TRUE(fits_registers(result));
      text += to_string(result);
      for (const tir::Knob& knob : knobs.asked()) text += fmt::format("{} = {}\n", knob.name, knob.value);
      return result;
    };
    const Function chosen = select_gpu_algorithms(recognize_attention(original, target), *target.gpu);
    EXPECT_TRUE(
        test::is_close(interpret(chosen, true, lowered)[0], interpret(original)[0], GetParam().tolerance));
    return text;
  }
};

TEST_P(GpuRules, UsualScheduleIsRight) {
  const std::string text = check([] { return tir::Knobs(); });
  for (const std::string& line : GetParam().lines) EXPECT_NE(text.find(line), std::string::npos) << line;
  EXPECT_EQ(text.find("masked_load"), std::string::npos);
}

/// INGOT_GPU_SCHEDULES says how many to try for each case.
TEST_P(GpuRules, TurnedKnobsChangeNoResult) {
  const char* wanted = std::getenv("INGOT_GPU_SCHEDULES");
  for (int seed = 0; seed < (wanted != nullptr ? std::atoi(wanted) : 1); ++seed) {
    SCOPED_TRACE(seed);
    check([&] { return tir::Knobs::random(seed * 1000 + GetParam().name.size()); });
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, GpuRules, testing::ValuesIn(gpu_cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::graph
