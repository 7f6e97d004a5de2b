#include "tools/session.h"

#include "frontend/tensor_file.h"
#include "runtime/foreign_file.h"
#include "runtime/mapped_file.h"
#include "runtime/npy.h"
#include "runtime/stopwatch.h"
#include "runtime/text.h"
#include "tools/model_file.h"
#include "tools/terminal.h"

namespace ingot::tools {

Tensor read_tensor(const std::string& path) {
  const runtime::MappedFile file(path);
  if (runtime::is_npy(file.text())) return runtime::read_npy(path);
  if (path.ends_with(".pb")) return frontend::read_tensor_file(path);
  const std::optional<std::string> kind = runtime::describe_foreign_file(file.text());
  throw Error("\"{}\" is neither a NumPy .npy file nor an ONNX tensor named *.pb{}", path,
              kind ? ": " + *kind : "");
}

void note_assumed(const vm::SymbolSizes& assumed, std::string_view option) {
  if (assumed.empty()) return;
  const auto describe = [](const auto& entry) { return fmt::format("{}={}", entry.first, entry.second); };
  tell(fmt::format("note: assuming {}; choose with {} NAME=SIZE\n", runtime::join(assumed, ", ", describe),
                   option));
}

Session open_session(const SessionArguments& arguments) {
  // Inputs first: a mistyped path should not have to wait for a compile.
  vm::Inputs inputs;
  for (const auto& [name, path] : arguments.input_files) inputs[name] = read_tensor(path);
  const runtime::Stopwatch loading;
  VirtualMachine machine(open_model(arguments.model), {.threads = arguments.threads});
  const double load_ms = loading.milliseconds();
  const std::string& first = machine.executable().program().functions.front().name;
  const vm::BenchmarkOptions repetition{.function = arguments.function.empty() ? first : arguments.function};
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
