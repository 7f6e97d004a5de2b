#include <algorithm>
#include <filesystem>

#include "frontend/tensor_file.h"
#include "runtime/npy.h"
#include "runtime/table.h"
#include "tools/commands.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

std::string first_values(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  std::string text;
  for (int64_t position = 0; position < std::min(tensor.size(), kShown); ++position) {
    if (!is_integer(tensor.dtype())) {
      text += fmt::format("{:.6g} ", tensor.number_at(position));
    } else if (is_unsigned_integer(tensor.dtype())) {
      text += fmt::format("{} ", static_cast<uint64_t>(tensor.integer_at(position)));
    } else {
      text += fmt::format("{} ", tensor.integer_at(position));
    }
  }
  return tensor.size() > kShown ? text + "..." : text;
}

void write_outputs(const vm::Outputs& outputs, const std::string& directory, const std::string& format) {
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure) throw Error("cannot create the directory \"{}\": {}", directory, failure.message());
  size_t index = 0;
  for (const auto& [name, tensor] : outputs) {
    const std::string path = fmt::format("{}/output_{}.{}", directory, index++, format);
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
  const vm::Outputs outputs = session.machine.run(session.inputs);
  if (!arguments.output_directory.empty())
    write_outputs(outputs, arguments.output_directory, arguments.output_format);

  std::vector<runtime::Row> rows;
  for (const auto& [name, tensor] : outputs) rows.push_back({name, tensor.type_name(), first_values(tensor)});
  print(runtime::format_table({{"output"}, {"type"}, {"values"}}, rows, output_width()));
}

}  // namespace ingot::tools
