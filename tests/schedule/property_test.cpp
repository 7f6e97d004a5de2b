// Whatever a schedule accepts must compute what the unscheduled program does.
// INGOT_SCHEDULES sets the number of schedules, and INGOT_FIRST_SEED the seed of the first.

#include <cstdlib>
#include <map>

#include "tests/schedule/checks.h"
#include "tests/schedule/random_program.h"
#include "tests/schedule/random_schedule.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

using namespace tir;

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::atoll(text);
}

/// One program on one set of arguments, with the results that it should give.
class Trial {
 public:
  Trial(const Function& function, Dice& dice)
      : sizes_{dice.between(1, 9), dice.between(1, 13), dice.between(0, 3)} {
    // Small whole numbers make sums exact in any order.
    inputs_ = random_arguments(function, sizes_, 0);
    for (const Tensor& input : inputs_) {
      const auto fill = [&](auto elements) {
        std::ranges::generate(elements, [&] { return dice.between(-3, 3); });
      };
      input.dtype() == DType::F32 ? fill(input.values<float>()) : fill(input.values<int32_t>());
    }
    expected_ = arguments();
    interpret(function, expected_, sizes_);
  }

  /// Runs another version on copies of the arguments, and says what went wrong, if anything.
  std::string check(const std::function<void(std::span<const Tensor>, std::span<const int64_t>)>& run) const {
    const std::vector<Tensor> actual = arguments();
    std::string fault = error_of([&] { run(actual, sizes_); });
    if (fault == "no error") fault.clear();
    for (size_t i = 0; fault.empty() && i < actual.size(); ++i)
      fault = find_difference(actual[i], expected_[i], 1e-6).value_or("");
    return fault.empty() ? ""
                         : fmt::format("with M={}, N={}, Z={}: {}", sizes_[0], sizes_[1], sizes_[2], fault);
  }

 private:
  std::vector<Tensor> arguments() const {
    std::vector<Tensor> copies;
    for (const Tensor& input : inputs_) copies.push_back(input.clone());
    return copies;
  }

  std::vector<int64_t> sizes_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> expected_;
};

std::string fault_of(const Function& scheduled, const Trial& trial) {
  std::string fault =
      trial.check([&](auto arguments, auto sizes) { interpret(scheduled, arguments, sizes); });
  if (!fault.empty()) return "interpreted " + fault;
  fault = trial.check([&](auto arguments, auto sizes) { interpret(lower(scheduled), arguments, sizes); });
  return fault.empty() ? "" : "lowered " + fault;
}

/// Leaves out as many steps as it can without losing the fault, and describes what remains.
std::string smallest_case(const Function& program, Trace trace, const Trial& trial) {
  std::string report;
  const auto fails = [&](const Trace& steps) {
    Schedule schedule(program);
    if (error_of([&] { replay(schedule, steps); }) != "no error") return false;
    const std::string fault = fault_of(schedule.function(), trial);
    if (!fault.empty())
      report = fmt::format("{}\n{}\n{}", fault, to_string(steps), to_string(schedule.function()));
    return !fault.empty();
  };
  fails(trace);
  for (size_t i = trace.size(); i-- > 0;) {
    Trace shorter = trace;
    shorter.erase(shorter.begin() + static_cast<ptrdiff_t>(i));
    if (fails(shorter)) trace = shorter;
  }
  return report;
}

/// Returns the trace that the seed leads to.
Trace check_seed(int64_t seed) {
  Dice dice(seed);
  const std::string text = random_program(dice);
  SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
  const Function program = parse_function(text);
  Schedule schedule(program, seed);
  apply_random_primitives(schedule, dice, dice.between(3, 16));

  const Trial trial(program, dice);
  if (const std::string fault = fault_of(schedule.function(), trial); !fault.empty()) {
    ADD_FAILURE() << fault << "\n" << smallest_case(program, schedule.trace(), trial);
  }
  const std::string result = to_string(schedule.function());
  Schedule again(parse_function(text));
  EXPECT_EQ(error_of([&] { replay(again, schedule.trace()); }), "no error");
  EXPECT_EQ(to_string(again.function()), result);
  EXPECT_EQ(error_of([&] { EXPECT_EQ(to_string(parse_function(result)), result); }), "no error") << result;
  return schedule.trace();
}

TEST(RandomSchedules, KeepTheResult) {
  constexpr int64_t kQuickRun = 300;
  const int64_t first = setting("INGOT_FIRST_SEED", 0);
  const int64_t count = setting("INGOT_SCHEDULES", kQuickRun);
  std::map<std::string, int64_t> accepted;
  for (int64_t seed = first; seed < first + count; ++seed) {
    try {
      for (const Step& step : check_seed(seed)) ++accepted[step.primitive];
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  for (const auto& [primitive, times] : accepted) fmt::print("{:>8} {}\n", times, primitive);
  // A checker that refused everything would pass the rest.
  if (count >= kQuickRun) EXPECT_EQ(accepted.size(), 24);
}

/// Splits, fuses and reorders the loops of a block at random, leaving its `kept` innermost alone.
void tangle(Schedule& schedule, const BlockRef& block, size_t kept, Dice& dice) {
  for (int steps = dice.between(1, 6); steps > 0; --steps) {
    std::vector<LoopRef> loops = schedule.loops(block);
    loops.resize(loops.size() - kept);
    const int position = dice.between(0, static_cast<int>(loops.size()) - 1);
    if (position > 0 && dice.one_in(2)) {
      schedule.fuse({loops[position - 1], loops[position]});
    } else if (dice.one_in(3)) {
      dice.shuffle(loops);
      schedule.reorder(loops);
    } else {
      schedule.split(loops[position], dice.between(1, 8));
    }
  }
}

TEST(TangledLoops, AreStillKnownToBeIndependent) {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    Schedule schedule(program(dice.pick<std::string>({"matmul", "batched", "pool"})));
    const BlockRef block = schedule.blocks().front();
    EXPECT_EQ(error_of([&] {
                tangle(schedule, block, 1, dice);
                std::vector<LoopRef> loops = schedule.loops(block);
                if (dice.one_in(2)) schedule.decompose_reduction(block, loops.back());
                loops.pop_back();
                for (const LoopRef& loop : loops) schedule.parallel(loop);
              }),
              "no error")
        << to_string(schedule.trace());
  }
}

}  // namespace
}  // namespace ingot::test
