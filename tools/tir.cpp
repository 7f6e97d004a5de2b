#include "driver/workbench.h"
#include "runtime/core/text.h"
#include "runtime/io/mapped_file.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tools/commands.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

tir::Function read_program(const TirArguments& arguments) {
  const std::string& file = arguments.program_file;
  const std::vector<tir::Function> functions = tir::parse_functions(runtime::MappedFile(file).text(), file);
  if (functions.empty()) throw Error("\"{}\" is empty, or holds only comments", file);
  for (const tir::Function& function : functions) {
    if (arguments.function.empty() ? functions.size() == 1 : function.name == arguments.function)
      return function;
  }
  throw Error("choose a function of \"{}\" with --function: it holds {}", file,
              runtime::join(functions, ", ", &tir::Function::name));
}

/// As comments, so that the whole output is still a program.
std::string describe(const driver::Trial& trial) {
  std::string text = fmt::format("# The {} results agree with those of the unscheduled program, {}.\n",
                                 trial.latency ? "compiled" : "lowered and interpreted",
                                 trial.was_reference_interpreted ? "interpreted" : "compiled");
  if (!trial.latency) return text + "# Not timed: it is bound to GPU axes.\n";
  const vm::Latency& latency = *trial.latency;
  return text + fmt::format("# median {:.4g} ms, min {:.4g} ms, {:.1f} GFLOP/s (runs: {}, threads: {})\n",
                            latency.median_ms, latency.min_ms, trial.operations / latency.median_ms / 1e6,
                            latency.runs, trial.threads);
}

}  // namespace

void tir_command(const TirArguments& arguments) {
  const tir::Function program = tir::specialize(read_program(arguments), arguments.dims);
  driver::Workbench workbench(program);
  if (!arguments.schedule_file.empty()) {
    tir::apply_script(workbench.schedule(), runtime::MappedFile(arguments.schedule_file).text(),
                      arguments.schedule_file);
  }
  for (const std::string& stage :
       arguments.stages.empty() ? std::vector<std::string>{"scheduled"} : arguments.stages) {
    if (stage != "none") print(workbench.show(stage, arguments.target));
  }
  if (arguments.no_run) return;

  driver::TrialOptions options{
      {.target = arguments.target}, arguments.sizes, arguments.threads, arguments.repetition};
  options.compile.objects = arguments.objects;
  for (const tir::Var& size : program.sizes) {
    if (options.sizes.try_emplace(size.name(), vm::kDefaultSize).second) {
      tell(fmt::format("note: running with {} = {}; choose with --size or --dim\n", size.name(),
                       vm::kDefaultSize));
    }
  }
  print(describe(workbench.run(options)));
}

}  // namespace ingot::tools
