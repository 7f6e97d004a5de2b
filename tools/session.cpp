#include "tools/session.h"

#include "runtime/core/text.h"
#include "runtime/io/mapped_file.h"
#include "runtime/platform/stopwatch.h"
#include "tools/model_file.h"
#include "tools/terminal.h"
#include "tools/value_files.h"

namespace ingot::tools {

void note_assumed(const vm::SymbolSizes& assumed, std::string_view option) {
  if (assumed.empty()) return;
  const auto describe = [](const auto& entry) { return fmt::format("{}={}", entry.first, entry.second); };
  tell(fmt::format("note: assuming {}; choose with {} NAME=SIZE\n", runtime::join(assumed, ", ", describe),
                   option));
}

Session open_session(const SessionArguments& arguments) {
  // Only the model can tell what a file should hold, but a mistyped path need not wait for a compile.
  for (const auto& [name, path] : arguments.input_files) const runtime::MappedFile trial(path);
  const runtime::Stopwatch loading;
  VirtualMachine machine(open_model(arguments.model), {.threads = arguments.threads});
  const double load_ms = loading.milliseconds();
  const std::string& first = machine.executable().program().functions.front().name;
  const vm::BenchmarkOptions repetition{.function = arguments.function.empty() ? first : arguments.function};
  const vm::Signature& signature = machine.executable().signature(repetition.function);
  vm::Inputs inputs = read_values(arguments.input_files, onnx_values(signature.inputs));
  fill_absent_inputs(signature, inputs);
  return {std::move(machine), std::move(inputs), repetition, load_ms};
}

Session open_session(const BenchArguments& arguments) {
  Session session = open_session(arguments.session);
  session.repetition.runs = arguments.repetition.runs;
  session.repetition.min_seconds = arguments.repetition.min_seconds;
  const vm::Signature& signature = session.machine.executable().signature(session.repetition.function);
  vm::SampleInputs sample = vm::make_sample_inputs(signature, session.inputs, arguments.dims);
  note_assumed(sample.assumed, "--dim");
  session.inputs = std::move(sample.inputs);
  return session;
}

}  // namespace ingot::tools
