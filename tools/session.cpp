#include "tools/session.h"

#include "frontend/tensor_file.h"
#include "runtime/mapped_file.h"
#include "runtime/npy.h"
#include "runtime/stopwatch.h"
#include "runtime/text.h"
#include "tools/model_file.h"

namespace ingot::tools {

Tensor read_tensor(const std::string& path) {
  if (runtime::is_npy(runtime::MappedFile(path).text())) return runtime::read_npy(path);
  if (path.ends_with(".pb")) return frontend::read_tensor_file(path);
  throw Error("\"{}\" is neither a NumPy .npy file nor an ONNX tensor named *.pb", path);
}

void note_assumed(const vm::SymbolSizes& assumed, std::string_view option) {
  if (assumed.empty()) return;
  const auto describe = [](const auto& entry) { return fmt::format("{}={}", entry.first, entry.second); };
  fmt::print(stderr, "note: assuming {}; choose with {} NAME=SIZE\n", runtime::join(assumed, ", ", describe),
             option);
}

Session open_session(const SessionArguments& arguments) {
  // Inputs first: a mistyped path should not have to wait for a compile.
  vm::Inputs inputs;
  for (const auto& [name, path] : arguments.input_files) inputs[name] = read_tensor(path);
  const runtime::Stopwatch loading;
  VirtualMachine machine(open_model(arguments.model), {.threads = arguments.threads});
  return {std::move(machine), std::move(inputs), loading.milliseconds()};
}

Session open_session(const BenchArguments& arguments) {
  Session session = open_session(arguments.session);
  vm::SampleInputs sample =
      vm::make_sample_inputs(session.machine.executable().signature(), session.inputs, arguments.dims);
  note_assumed(sample.assumed, "--dim");
  session.inputs = std::move(sample.inputs);
  return session;
}

}  // namespace ingot::tools
