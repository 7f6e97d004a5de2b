// Writes the lists at the end of docs/operators.md, from the importer's own tables and ONNX's schemas.

#include <fmt/format.h>

#include "frontend/onnx/schemas.h"
#include "frontend/operators/operators.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"

namespace {

using namespace ingot::frontend;

constexpr std::string_view kMarker =
    "<!-- `build/bin/operator_table --write docs/operators.md` generates the rest. -->\n";

/// A line for each domain, with the operators that the default domain's schemas do not have.
std::string list_others(const std::map<std::string, std::vector<int>>& standard) {
  std::map<std::string, std::vector<std::string>> domains;
  for (const auto& [name, converter] : converters()) {
    if (standard.contains(name)) continue;
    const std::string qualified = name.find('.') == std::string::npos ? "ai.onnx." + name : name;
    const size_t dot = qualified.rfind('.');
    domains[qualified.substr(0, dot)].push_back(qualified.substr(dot + 1));
  }
  std::string lines;
  for (const auto& [domain, names] : domains)
    lines += fmt::format("- `{}`: {}\n", domain, fmt::join(names, ", "));
  return lines;
}

std::string table() {
  const std::map<std::string, std::vector<int>> standard = standard_operators();
  std::vector<std::string> direct;
  std::vector<std::string> expanded;
  std::vector<std::string> missing;
  for (const auto& [name, versions] : standard) {
    if (find_converter(name) != nullptr) {
      direct.push_back(name);
    } else if (has_standard_function({.domain = kDefaultDomain, .op_type = name}, kNewestOpset)) {
      expanded.push_back(name);
    } else {
      missing.push_back(name);
    }
  }
  return fmt::format(
      "\n## The default domain\n\nIngot imports {} of its {} operators. It lacks {}.\n\n"
      "- Directly: {}\n- From their function bodies: {}\n\n## Other operators\n\n{}",
      standard.size() - missing.size(), standard.size(), fmt::join(missing, ", "), fmt::join(direct, ", "),
      fmt::join(expanded, ", "), list_others(standard));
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
