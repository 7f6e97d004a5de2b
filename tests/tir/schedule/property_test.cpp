// Whatever a schedule accepts must compute what the unscheduled program does.
// INGOT_SCHEDULES sets the number of schedules, and INGOT_FIRST_SEED the seed of the first.

#include <map>

#include "driver/kernel.h"
#include "graph/ops/call.h"
#include "tests/support/tensors.h"
#include "tests/tir/schedule/checks.h"
#include "tests/tir/schedule/random_program.h"
#include "tests/tir/schedule/random_schedule.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

using namespace tir;

/// A random program with a random schedule, and arguments to try it on.
class Trial {
 public:
  explicit Trial(int64_t seed) : dice_(seed), program_(named_program(seed)), schedule_(program_, seed) {
    apply_random_primitives(schedule_, dice_, dice_.between(3, 16));
    sizes_ = {dice_.between(1, 9), dice_.between(1, 13), dice_.between(0, 3)};
    // Small whole numbers make sums exact in any order.
    arguments_ = random_arguments(program_, sizes_, 0);
    for (const Tensor& argument : arguments_) {
      const auto fill = [&](auto elements) {
        std::ranges::generate(elements, [&] { return dice_.between(-3, 3); });
      };
      argument.dtype() == DType::F32 ? fill(argument.values<float>()) : fill(argument.values<int32_t>());
    }
    expected_ = interpreted(program_);
  }

  const Function& program() const { return program_; }
  const Schedule& schedule() const { return schedule_; }

  /// What goes wrong, if anything, when a version of the program is interpreted, lowered or compiled.
  std::string fault_of(const Function& version, VirtualMachine& compiled) const {
    return fault_in("interpreted", [&] { return interpreted(version); }) +
           fault_in("lowered", [&] { return interpreted(lower(version)); }) +
           fault_in("compiled", [&] { return executed(compiled); });
  }

 private:
  Function named_program(int64_t seed) {
    Function function = parse_function(random_program(dice_));
    function.name = fmt::format("seed_{}", seed);
    if (!dice_.one_in(4)) return function;
    // People also write tiled loops and shared nests by hand, with no history that a schedule could go by.
    Schedule earlier(function);
    apply_random_primitives(earlier, dice_, dice_.between(1, 5));
    return parse_function(to_string(earlier.function()));
  }

  std::vector<Tensor> interpreted(const Function& version) const {
    std::vector<Tensor> copies;
    for (const Tensor& argument : arguments_) copies.push_back(argument.clone());
    interpret(version, copies, sizes_);
    return copies;
  }

  std::vector<Tensor> executed(VirtualMachine& machine) const {
    std::vector<Tensor> all(arguments_.begin(),
                            arguments_.end() - static_cast<ptrdiff_t>(graph::count_outputs(program_)));
    for (const Tensor& output : machine.run_positional(all, program_.name)) all.push_back(output);
    return all;
  }

  std::string fault_in(std::string_view stage, const std::function<std::vector<Tensor>()>& run) const {
    const std::string fault = error_of([&] {
      const std::vector<Tensor> actual = run();
      for (size_t i = 0; i < expected_.size(); ++i) {
        if (const auto difference = find_difference(actual.at(i), expected_[i], 1e-6))
          throw Error(*difference);
      }
    });
    return fault == "no error"
               ? ""
               : fmt::format("{} with M={}, N={}, Z={}: {}\n", stage, sizes_[0], sizes_[1], sizes_[2], fault);
  }

  Dice dice_;
  std::vector<int64_t> sizes_;
  std::vector<Tensor> arguments_;
  std::vector<Tensor> expected_;
  Function program_;
  Schedule schedule_;
};

VirtualMachine compiled(const std::vector<Function>& programs) {
  return VirtualMachine(driver::compile_programs(programs), {.threads = 2});
}

/// Leaves out as many steps as it can without losing the fault, and describes what remains.
std::string smallest_case(const Trial& trial) {
  std::string report;
  const auto fails = [&](const Trace& steps) {
    Schedule schedule(trial.program());
    if (error_of([&] { replay(schedule, steps); }) != "no error") return false;
    VirtualMachine machine = compiled({schedule.function()});
    const std::string fault = trial.fault_of(schedule.function(), machine);
    if (!fault.empty())
      report = fault + to_string(trial.program()) + to_string(steps) + to_string(schedule.function());
    return !fault.empty();
  };
  Trace trace = trial.schedule().trace();
  fails(trace);
  for (size_t i = trace.size(); i-- > 0;) {
    Trace shorter = trace;
    shorter.erase(shorter.begin() + static_cast<ptrdiff_t>(i));
    if (fails(shorter)) trace = shorter;
  }
  return report;
}

/// Compiles the trials together, which is cheaper than one by one.
void check_together(const std::vector<Trial>& trials) {
  std::vector<Function> programs;
  for (const Trial& trial : trials) programs.push_back(trial.schedule().function());
  VirtualMachine machine = compiled(programs);
  for (const Trial& trial : trials) {
    SCOPED_TRACE(trial.program().name);
    EXPECT_EQ(trial.fault_of(trial.schedule().function(), machine), "") << smallest_case(trial);
    expect_round_trips(trial.schedule(), trial.program());
  }
}

TEST(RandomSchedules, KeepTheResult) {
  constexpr int64_t kQuickRun = 200;
  constexpr int64_t kBatch = 50;
  const int64_t count = setting("INGOT_SCHEDULES", kQuickRun);
  const int64_t end = setting("INGOT_FIRST_SEED", 0) + count;
  std::map<std::string, int64_t> accepted;
  for (int64_t first = end - count; first < end; first += kBatch) {
    SCOPED_TRACE(fmt::format("the batch from seed {}", first));
    std::vector<Trial> trials;
    for (int64_t seed = first; seed < std::min(first + kBatch, end); ++seed) {
      for (const Step& step : trials.emplace_back(seed).schedule().trace()) ++accepted[step.primitive];
    }
    EXPECT_NO_THROW(check_together(trials));
  }
  for (const auto& [primitive, times] : accepted) fmt::print("{:>8} {}\n", times, primitive);
  // Refusing every step would pass all the checks above.
  if (count < kQuickRun) return;
  EXPECT_EQ(accepted.size(), 24);
}

TEST(RandomSchedules, KeepTheResultInRareCases) {
  // Two regions whose only constant bound is that of all sizes, and a tile's axis that a guard leaves one
  // value.
  std::vector<Trial> trials;
  for (const int64_t seed : {7836, 14332, 15784}) trials.emplace_back(seed);
  check_together(trials);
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
