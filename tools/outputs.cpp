#include "tools/outputs.h"

#include <algorithm>
#include <filesystem>

#include "runtime/io/table.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

std::string first_values(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  std::string text;
  for (int64_t position = 0; position < std::min(tensor.size(), kShown); ++position) {
    if (tensor.dtype() == DType::String) {
      text += fmt::format(R"("{}" )", tensor.string_at(position));
    } else if (!is_integer(tensor.dtype())) {
      text += fmt::format("{:.6g} ", tensor.number_at(position));
    } else if (is_unsigned_integer(tensor.dtype())) {
      text += fmt::format("{} ", static_cast<uint64_t>(tensor.integer_at(position)));
    } else {
      text += fmt::format("{} ", tensor.integer_at(position));
    }
  }
  return tensor.size() > kShown ? text + "..." : text;
}

}  // namespace

void print_outputs(const vm::Outputs& outputs) {
  std::vector<runtime::Row> rows;
  for (const auto& [name, tensor] : outputs) rows.push_back({name, tensor.type_name(), first_values(tensor)});
  print(runtime::format_table({{"output"}, {"type"}, {"values"}}, rows, output_width()));
}

std::string output_file(const std::string& directory, size_t index, std::string_view format) {
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure) throw Error("cannot create the directory \"{}\": {}", directory, failure.message());
  return fmt::format("{}/output_{}.{}", directory, index, format);
}

}  // namespace ingot::tools
