#include "frontend/tensor_file.h"
#include "runtime/npy.h"
#include "tools/commands.h"
#include "tools/outputs.h"
#include "tools/session.h"

namespace ingot::tools {
namespace {

void write_outputs(const vm::Outputs& outputs, const std::string& directory, const std::string& format) {
  size_t index = 0;
  for (const auto& [name, tensor] : outputs) {
    const std::string path = output_file(directory, index++, format);
    if (format == "pb") {
      frontend::write_tensor_file(path, tensor, name);
    } else {
      runtime::write_npy(path, tensor);
    }
  }
}

}  // namespace

void run_command(const RunArguments& arguments) {
  Session session = open_session(arguments.session);
  const vm::Outputs outputs = session.machine.run(session.inputs, session.repetition.function);
  if (!arguments.output_directory.empty())
    write_outputs(outputs, arguments.output_directory, arguments.output_format);
  print_outputs(outputs);
}

}  // namespace ingot::tools
