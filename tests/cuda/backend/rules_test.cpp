// The PTX of each rule for GPUs, run by the stand-in driver, against the interpreter on the unscheduled
// graph.

#include "driver/compile.h"
#include "tests/plan/gpu_cases.h"
#include "tests/support/tensors.h"
#include "vm/virtual_machine.h"

namespace ingot::graph {
namespace {

class CompiledRules : public testing::TestWithParam<GpuCase> {};

TEST_P(CompiledRules, AgreeWithTheUnscheduledGraph) {
  Sketch sketch;
  const Function function = sketch.returning({GetParam().build(sketch)});
  VirtualMachine machine(compile(std::vector{function}, {.target = GetParam().target, .cublas = false}));
  EXPECT_TRUE(test::is_close(machine.run_positional(inputs_for(function))[0], interpret(function)[0],
                             GetParam().tolerance));
}

INSTANTIATE_TEST_SUITE_P(Cases, CompiledRules, testing::ValuesIn(gpu_cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::graph
