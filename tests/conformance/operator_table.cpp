// Writes the table at the end of docs/operators.md, from the importer's own tables and ONNX's schemas.

#include <fmt/format.h>

#include "frontend/onnx/schemas.h"
#include "frontend/operators/operators.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"

namespace {

using namespace ingot::frontend;

constexpr std::string_view kMarker =
    "<!-- `build/bin/operator_table --write docs/operators.md` generates the rest. -->\n";

std::string table() {
  const std::map<std::string, std::vector<int>> standard = standard_operators();
  std::vector<std::string> missing;
  std::string rows;
  for (const auto& [name, versions] : standard) {
    const bool is_direct = find_converter(name) != nullptr;
    if (is_direct || has_standard_function({.domain = kDefaultDomain, .op_type = name}, kNewestOpset)) {
      rows += fmt::format("| {} | {} | {} |\n", name, fmt::join(versions, ", "),
                          is_direct ? "directly" : "from its function body");
    } else {
      missing.push_back(name);
    }
  }
  std::string others;
  for (const auto& [name, converter] : converters()) {
    if (!standard.contains(name)) others += fmt::format("- {}\n", name);
  }
  return fmt::format(
      "\n## The default domain\n\nIngot imports {} of its {} operators. It lacks:\n\n- {}\n\n"
      "| operator | opsets that changed it | imported |\n|---|---|---|\n{}\n## Other operators\n\n{}",
      standard.size() - missing.size(), standard.size(), fmt::join(missing, "\n- "), rows, others);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count == 3 ? arguments[1] : "";
  if (mode != "--check" && mode != "--write") {
    fmt::print(stderr, "usage: operator_table --check|--write docs/operators.md\n");
    return 2;
  }
  const std::string page(ingot::runtime::MappedFile(arguments[2]).text());
  const std::string fresh = page.substr(0, page.find(kMarker)) + std::string(kMarker) + table();
  if (mode == "--write") {
    ingot::runtime::write_file(arguments[2], fresh);
  } else if (fresh != page) {
    fmt::print(stderr, "{} is out of date: run {} --write on it\n", arguments[2], arguments[0]);
    return 1;
  }
  return 0;
}
