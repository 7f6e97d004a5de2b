#include <fmt/format.h>

#include "driver/check.h"
#include "runtime/core/text.h"
#include "runtime/io/table.h"

namespace ingot::driver {
namespace {

using Kind = Finding::Kind;
using runtime::join;

/// A reference for the last output alone leaves the whole model in doubt.
template <typename Items, typename Describe>
std::string last_few(const Items& items, const Describe& describe) {
  constexpr size_t kMost = 12;
  if (items.size() <= kMost) return join(items, ", ", describe);
  return fmt::format("{} earlier ones, {}", items.size() - kMost,
                     join(std::span(items).last(kMost), ", ", describe));
}

std::string describe_node(const vm::OnnxNode& node) {
  return fmt::format("\"{}\" ({})", node.name, node.op_type);
}

std::string headline(const Finding& finding) {
  const std::string subject = finding.node.op_type.empty() ? fmt::format("output \"{}\"", finding.tensor)
                                                           : "node " + describe_node(finding.node);
  switch (finding.kind) {
    case Kind::DiffersFromPlain: return subject + " is the first to differ from the plain program";
    case Kind::DiffersFromReference: return subject + " is the first to differ from its reference";
    case Kind::GivesNaN: return subject + " is the first to give the NaN that reaches an output";
  }
  INGOT_BUG("an unknown kind of finding");
}

std::string describe_elements(const Finding& finding) {
  const Difference& difference = finding.difference;
  const std::string index = fmt::format("[{}]", fmt::join(difference.index, ", "));
  if (finding.kind == Kind::GivesNaN) return fmt::format("{} NaN, the first at {}", difference.count, index);
  if (difference.actual_type != difference.expected_type) return "should be " + difference.expected_type;
  if (const auto& strings = difference.strings) {
    return fmt::format(R"({} wrong, the first at {}: "{}" for "{}")", difference.count, index,
                       runtime::printable(strings->first), runtime::printable(strings->second));
  }
  return fmt::format("{} wrong, the worst at {}: {:.7g} for {:.7g}, an error of {:.2g}", difference.count,
                     index, difference.actual, difference.expected, difference.error);
}

std::vector<std::string> describe(const Finding& finding) {
  const std::string iteration =
      finding.iteration > 0 ? fmt::format(", in iteration {}", finding.iteration) : "";
  std::vector<std::string> lines{
      headline(finding),
      fmt::format("  tensor    \"{}\": {}{}", finding.tensor, finding.difference.actual_type, iteration),
      "  elements  " + describe_elements(finding)};
  if (finding.suspects.size() > 1)
    lines.push_back("  suspects  " + last_few(finding.suspects, describe_node));
  if (!finding.kernels.empty()) lines.push_back("  kernels   " + last_few(finding.kernels, std::identity()));
  lines.emplace_back();
  return lines;
}

}  // namespace

std::string to_string(const CheckReport& report) {
  std::vector<std::string> lines;
  for (const Finding& finding : report.findings)
    std::ranges::move(describe(finding), std::back_inserter(lines));
  lines.push_back(
      fmt::format("{}: compared {} tensors with the plain program's{}", report.passed() ? "passed" : "failed",
                  report.tensors,
                  report.references > 0 ? fmt::format(", and {} with references", report.references) : ""));
  const std::string where =
      report.worst_tensor.empty() ? "" : fmt::format(", in \"{}\"", report.worst_tensor);
  lines.push_back(fmt::format("largest error: {:.2g}{} (tolerance: {:g})", report.largest_error, where,
                              report.tolerance));
  return join(lines, "\n", runtime::printable) + "\n";
}

}  // namespace ingot::driver
