#include "runtime/io/npy.h"
#include "tools/commands.h"
#include "tools/outputs.h"
#include "tools/session.h"
#include "tools/value_files.h"

namespace ingot::tools {
namespace {

/// One file for each of the model's ONNX outputs.
void write_values(const vm::Outputs& outputs, const vm::Signature& signature, const std::string& directory) {
  const frontend::NamedTensors tensors(outputs.begin(), outputs.end());
  size_t index = 0;
  for (const frontend::OnnxParameter& value : onnx_values(signature.outputs))
    frontend::write_value_file(output_file(directory, index++, "pb"), value, tensors);
}

/// One file for each tensor, since NumPy's format holds no more.
void write_arrays(const vm::Outputs& outputs, const std::string& directory) {
  for (size_t index = 0; index < outputs.size(); ++index)
    runtime::write_npy(output_file(directory, index, "npy"), outputs[index]);
}

}  // namespace

void run_command(const RunArguments& arguments) {
  Session session = open_session(arguments.session);
  const std::string& function = session.repetition.function;
  const vm::Outputs outputs = session.machine.run(session.inputs, function);
  if (const std::string& directory = arguments.output_directory; !directory.empty()) {
    if (arguments.output_format == "pb") {
      write_values(outputs, session.machine.executable().signature(function), directory);
    } else {
      write_arrays(outputs, directory);
    }
  }
  print_outputs(outputs);
}

}  // namespace ingot::tools
