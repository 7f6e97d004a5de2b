#include "driver/recorded_choices.h"
#include "driver/report/budget.h"
#include "runtime/core/text.h"
#include "runtime/platform/stopwatch.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/terminal.h"

namespace ingot::tools {

void compile_command(const CompileArguments& arguments) {
  require_onnx(arguments.model, "compile");
  check_destination(arguments.output, arguments.model);
  check_destination(arguments.output, arguments.database, "the database");
  const runtime::Stopwatch stopwatch;
  driver::StepTimes times;
  const Executable executable = compile_model(arguments, &times);
  const runtime::Stopwatch saving;
  executable.save(arguments.output);
  times.add("save", saving.seconds());
  for (const vm::Program& variant : executable.variants()) {
    if (arguments.max_error) print(driver::budget_report(variant, output_width()));
  }
  if (arguments.timings) print(times.table(output_width()));
  if (!arguments.database.empty()) {
    const driver::RecordUse use = driver::count_record_use(executable.program());
    tell(fmt::format("{} of {} kernels used a record\n", use.recorded, use.kernels));
  }
  const std::string targets = runtime::join(executable.variants(), ", ", &vm::Program::target);
  tell(fmt::format("wrote {} for {} in {:.1f} s\n", arguments.output, targets, stopwatch.seconds()));
}

}  // namespace ingot::tools
