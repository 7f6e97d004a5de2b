// How a kernel is cut into launches, and where the VM puts each buffer.

#include <gmock/gmock.h>

#include <csignal>

#include "codegen/bytecode/memory_planner.h"
#include "codegen/launch_plan.h"
#include "codegen/target.h"
#include "driver/kernel.h"
#include "tests/support/dice.h"
#include "tests/support/machine.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot::codegen {
namespace {

using testing::HasSubstr;
using tir::to_string;

std::string outline(const LaunchPlan& plan, const std::vector<Step>& steps) {
  std::string text;
  for (const Step& step : steps) {
    if (!text.empty()) text += ", ";
    if (step.counter) {
      text += fmt::format("{} times ({})", to_string(step.extent), outline(plan, step.body));
      continue;
    }
    const Phase& phase = plan.phases[step.phase];
    text += to_string(phase.tasks) + " tasks";
    if (!phase.scratch_bytes.is_integer(0)) text += " with scratch";
  }
  return text;
}

struct Case {
  const char* name;
  /// It reads `X: f32[n, 6]` and writes `Y` of the same type.
  const char* body;
  const char* steps;
  size_t workspace = 0;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }

class Launches : public testing::TestWithParam<Case> {};

TEST_P(Launches, ArePlannedAndGiveTheInterpretedResult) {
  const tir::Function program =
      tir::parse_function(fmt::format("func main<n>(X: f32[n, 6], Y: f32[n, 6]) {{ {} }}", GetParam().body));
  const LaunchPlan plan = plan_launches(tir::lower(program));
  EXPECT_EQ(outline(plan, plan.steps), GetParam().steps);
  EXPECT_EQ(plan.workspace.size(), GetParam().workspace);

  VirtualMachine machine(driver::compile_programs({program}), {3});
  for (const int64_t rows : {5, 0, 1, 40}) {
    const std::vector<Tensor> arguments = test::random_arguments(program, std::array{rows}, 1);
    tir::interpret(program, arguments, std::array{rows});
    EXPECT_TRUE(
        test::is_close(machine.run_positional(std::array{test::fenced(arguments[0])})[0], arguments[1]))
        << rows;
  }
}

const Case kCases[] = {
    {"Serial", "for i in n, j in 6 { Y[i, j] = X[i, j] }", "1 tasks"},
    {"NestedParallelLoopsJoin", "for i in n parallel, j in 6 parallel { Y[i, j] = X[i, 5 - j] }",
     "n * 6 tasks"},
    {"NegativeExtentsMakeNoTasks",
     "for i in n, j in 6 { Y[i, j] = 0 } for i in n - 3 parallel, j in min(n, 6) - 2 parallel { Y[i, j] = "
     "X[i, j] }",
     "1 tasks, max(n * max(min(n, 6) - 2, 0) - max(min(n, 6) - 2, 0) * 3, 0) tasks"},
    {"ParallelUnderSerial",
     "for i in n { for j in 6 parallel { Y[i, j] = X[i, j] + if_else(i > 0, Y[i - 1, 5 - j], 0) } }",
     "n times (6 tasks)"},
    {"ExtentUsesTheCounter",
     "for i in n { for j in 6 { Y[i, j] = 0 } for j in min(i, 6) parallel { Y[i, j] = X[i, j] } }",
     "n times (1 tasks, max(min(i, 6), 0) tasks)"},
    {"BranchOnSizes",
     "for i in n, j in 6 { Y[i, j] = 0 } if n > 4 { for j in 6 parallel { Y[4, j] = X[4, j] } }",
     "1 tasks, i64(5 <= n) times (6 tasks)"},
    {"BranchThatTheVmCannotWorkOutRunsInOneTask",
     "for i in n, j in 6 { Y[i, j] = 0 } if f32(n >> 1) > 1.5 { for j in 6 parallel { Y[3, j] = X[3, j] } }",
     "1 tasks, 1 tasks"},
    {"BranchOnDataRunsInOneTask",
     "for i in n { if X[i, 0] < 0 { for j in 6 parallel { Y[i, j] = 1 } } else { for j in 6 { Y[i, j] = 2 } "
     "} }",
     "n times (1 tasks)"},
    {"TemporaryBetweenPhases",
     "temp T: f32[n, 6] for i in n parallel, j in 6 { T[i, j] = X[i, j] * 2 } "
     "for j in 6 parallel, i in n { Y[i, j] = T[n - 1 - i, j] }",
     "n tasks, 6 tasks", 1},
    {"AllocationAroundPhases",
     "temp T: f32[n, 6] for i in n { for j in 6 parallel { T[i, j] = X[i, j] } for j in 6 parallel { Y[i, j] "
     "= T[i, 5 - j] } }",
     "n times (6 tasks, 6 tasks)", 1},
    {"SymbolicAllocationsTakeScratch",
     "temp T: f32[n, 6] temp U: f32[n, 6] for j in 6 parallel { for i in n { T[i, j] = X[i, j]; U[i, j] = 1 "
     "- X[i, j] } "
     "for i in n { Y[i, j] = T[n - 1 - i, j] * U[i, j] } }",
     "6 tasks with scratch"},
    {"LargeAllocationsStayOffTheStack",
     "for i in n parallel { alloc T: f32[2000000] in local for j in 6 { T[j * 399999] = X[i, j] } "
     "for j in 6 { Y[i, j] = T[(5 - j) * 399999] } }",
     "n tasks with scratch"},
};

INSTANTIATE_TEST_SUITE_P(Programs, Launches, testing::ValuesIn(kCases),
                         [](const auto& each) { return each.param.name; });

TEST(Compiling, RefusesByNameWhatACpuCannotRun) {
  const std::pair<std::string, std::string> cases[] = {
      {"let x = shuffle_xor(X[0], 1) Y[0] = x", "which a CPU does not have"},
      {"Y[ramp(0, 1, 4)] = if_else(ramp(0, 1, 4) < n, X[0], 0)", "a vector as its condition"},
      {"call \"llvm.trap\"(n) Y[0] = 0", "cannot be called \"llvm.trap\""},
      {"temp T: f32[n >> 1] T[0] = 1 Y[0] = T[0]", "plain arithmetic on i64"},
  };
  for (const auto& [body, message] : cases) {
    const tir::Function program = tir::parse_function("func main<n>(X: f32[n], Y: f32[n]) { " + body + " }");
    EXPECT_THAT(test::error_of([&] { driver::compile_programs({program}); }), HasSubstr(message));
  }
}

TEST(MemoryPlanner, LiveBlocksNeverOverlapAndFreedOnesAreReused) {
  for (int seed = 0; seed < 50; ++seed) {
    test::Dice dice(seed);
    vm::FunctionBuilder builder({});
    SizeEmitter sizes(builder);
    const tir::Var n = tir::Var::size("n");
    sizes.bind(n, builder.integer(3));
    MemoryPlanner planner(builder, sizes);
    std::vector<MemoryPlanner::Block> live;
    int64_t end = 0;
    for (int step = 0; step < 200; ++step) {
      if (!live.empty() && dice.one_in(2)) {
        dice.shuffle(live);
        planner.release(live.back());
        live.pop_back();
        continue;
      }
      const tir::Expr bytes = dice.between(0, 12) * 64;
      const MemoryPlanner::Block block = planner.allocate(dice.one_in(4) ? n * bytes : bytes);
      for (const MemoryPlanner::Block& other : live) {
        const bool are_apart = std::min(block.offset + block.bytes, other.offset + other.bytes) <=
                               std::max(block.offset, other.offset);
        ASSERT_TRUE(block.slot || other.slot ? block.slot != other.slot : are_apart) << "seed " << seed;
      }
      if (!block.slot) end = std::max(end, block.offset + block.bytes);
      live.push_back(block);
    }
    // Once all is free, the gaps have joined into one.
    for (const MemoryPlanner::Block& block : live) planner.release(block);
    EXPECT_EQ(planner.allocate(end).offset, 0);
  }
}

TEST(Linking, LeavesTheProgramsSignalsAlone) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGSEGV, SIGUSR1, SIGXFSZ}) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  driver::compile_programs({tir::parse_function("func f(Y: f32[1]) { Y[0] = 1 }")}, {}, false);
  EXPECT_EQ(handlers(), before);
}

TEST(Targets, ModelTheirVectors) {
  for (const auto& [name, bytes] :
       {std::pair("x86-64-v2", 16), {"x86-64-v3", 32}, {"x86-64-v4", 64}, {"aarch64", 16}, {"znver3", 32}}) {
    EXPECT_EQ(find_target(name).vector_bytes, bytes) << name;
  }
  EXPECT_THAT(test::error_of([] { find_target("z80"); }), HasSubstr("unknown target \"z80\""));
}

}  // namespace
}  // namespace ingot::codegen
