#include <filesystem>

#include "driver/recorded_choices.h"
#include "runtime/atomic_file.h"
#include "runtime/stopwatch.h"
#include "runtime/text.h"
#include "tools/commands.h"
#include "tools/model_file.h"

namespace ingot::tools {
namespace {

/// A bad destination should not have to wait for the compile.
void check_destination(const CompileArguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.model, arguments.output, ignored)) {
    throw Error("the artifact would replace the model, \"{}\"", arguments.model);
  }
  if (std::filesystem::equivalent(arguments.database, arguments.output, ignored)) {
    throw Error("the artifact would replace the database, \"{}\"", arguments.database);
  }
  if (!std::filesystem::is_fifo(arguments.output, ignored)) const runtime::AtomicFile trial(arguments.output);
}

}  // namespace

void compile_command(const CompileArguments& arguments) {
  if (identify_model(arguments.model) == ModelKind::Artifact) {
    throw Error("\"{}\" is already an artifact; compile takes an ONNX model", arguments.model);
  }
  check_destination(arguments);
  const runtime::Stopwatch stopwatch;
  const Executable executable = compile_model(arguments);
  executable.save(arguments.output);
  if (!arguments.database.empty()) {
    const driver::RecordUse use = driver::count_record_use(executable.program());
    fmt::print(stderr, "{} of {} kernels used a record\n", use.recorded, use.kernels);
  }
  const std::string targets = runtime::join(executable.variants(), ", ", &vm::Program::target);
  fmt::print(stderr, "wrote {} for {} in {:.1f} s\n", arguments.output, targets, stopwatch.seconds());
}

}  // namespace ingot::tools
