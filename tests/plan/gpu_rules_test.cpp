// Takes small graphs through the choices, rules and lowering for a GPU, and interprets the threads that
// result. They must compute what the original graph's plain loops do, with no race and no access out of
// bounds.

#include <gmock/gmock.h>

#include "graph/passes/passes.h"
#include "plan/layout/words.h"
#include "plan/legalize.h"
#include "plan/schedule.h"
#include "tests/plan/gpu_cases.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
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
    const auto lowered = [&](const CallKernel& call) {
      tir::Knobs knobs = make_knobs();
      // What is lowered is the trace, as its text gives it to anyone.
      tir::Schedule replayed(call.kernel);
      const plan::Scheduled scheduled = plan::schedule_kernel(call, target, knobs);
      for (const plan::Decision& decision : scheduled.decisions) EXPECT_EQ(decision.refusal, "");
      apply_script(replayed, to_string(scheduled.schedule.trace()));
      tir::Function result = lower(replayed.function(), target);
      EXPECT_TRUE(fits_registers(result));
      text += to_string(result);
      for (const tir::Knob& knob : knobs.asked()) text += fmt::format("{} = {}\n", knob.name, knob.value);
      return result;
    };
    Cost allowance = kFoldingAllowance;
    const Function encoded = plan::encode_bytes(recognize_attention(original), target);
    const ValueSet constants = find_constants(encoded, allowance);
    const Function chosen = fold_constants(
                                {plan::legalize(encoded, target, &constants)},
                                [](const Node& node) { return !node.op->is_instruction(); },
                                [](const Function& weights) { return interpret(weights); })
                                .front();
    EXPECT_TRUE(test::is_close(interpret(chosen, lowered)[0], interpret(original)[0], GetParam().tolerance));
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
