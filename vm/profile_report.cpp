#include "vm/profile_report.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "runtime/core/text.h"
#include "runtime/io/table.h"

namespace ingot::vm {
namespace {

using runtime::Column;
using runtime::format_bytes;
using runtime::join;
using runtime::Row;

/// A column, and the narrowest table that has room for it.
struct Field {
  Column column;
  size_t least_width = 0;
};

std::string format_fields(const std::vector<Field>& fields, const std::vector<Row>& rows, size_t width) {
  std::vector<Column> columns;
  std::vector<Row> shown(rows.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (width < fields[i].least_width) continue;
    columns.push_back(fields[i].column);
    for (size_t row = 0; row < rows.size(); ++row) shown[row].push_back(rows[row][i]);
  }
  return format_table(columns, shown, width);
}

/// The columns that every table starts with.
std::vector<Field> cost_fields(const Profile& profile) {
  return {{{"ms", Column::Number}},        {{"share", Column::Number}},
          {{"calls", Column::Number}},     {{"GFLOP/s", Column::Number}, 80},
          {{"GB/s", Column::Number}, 100}, {{"roof", Column::Number}, profile.roofline ? 80 : SIZE_MAX}};
}

std::string percent(double part, double whole, int decimals) {
  return fmt::format("{:.{}f}%", whole > 0 ? 100 * part / whole : 0, decimals);
}

std::string format_ms(double ms, const Profile& profile) {
  return fmt::format("{:.{}f}", ms, profile.total_ms < 0.1 ? 5 : 3);
}

Row cost_cells(const Cost& cost, const Profile& profile) {
  return {format_ms(cost.total_ms, profile),
          percent(cost.total_ms, profile.total_ms, 1),
          std::to_string(cost.calls),
          fmt::format("{:.1f}", cost.gflops()),
          fmt::format("{:.1f}", cost.gb_per_second()),
          percent(cost.roofline_ms, cost.total_ms, 0)};
}

/// Such as "/layer1/conv1/Conv +2". The first node is the one to recognise a kernel by.
std::string summarise_nodes(const std::vector<OnnxNode>& nodes) {
  if (nodes.empty()) return "";
  return nodes.size() == 1 ? nodes[0].name : fmt::format("{} +{}", nodes[0].name, nodes.size() - 1);
}

/// The name of its main schedule, if that was a default one, or "refused".
std::string scheduled_by(const KernelProfile& kernel) {
  if (std::ranges::any_of(kernel.schedule, KernelSchedule::is_refusal)) return "refused";
  return kernel.schedule.empty() ? std::string(name_of(kernel.scheduler))
                                 : KernelSchedule::word_of(kernel.schedule.front());
}

std::string kernel_table(const Profile& profile, size_t width) {
  const bool rounds = std::ranges::any_of(profile.kernels, [](const KernelProfile& kernel) {
    return !kernel.precision.empty() && kernel.precision != "float32" && kernel.precision != "integer";
  });
  std::vector<Field> fields = cost_fields(profile);
  fields.insert(fields.end(), {{{"spread", Column::Number}, 100},
                               {{"by"}, 100},
                               {{"precision"}, rounds ? 0U : 170U},
                               {{"kernel"}},
                               {{"ONNX nodes", Column::Path}},
                               {{"shapes"}, 150}});
  std::vector<Row> rows;
  for (const KernelProfile& kernel : profile.kernels) {
    Row& row = rows.emplace_back(cost_cells(kernel, profile));
    row.insert(row.end(), {percent(kernel.p90_ms - kernel.p10_ms, kernel.total_ms, 0), scheduled_by(kernel),
                           kernel.precision, kernel.name, summarise_nodes(kernel.nodes), kernel.shapes});
  }
  std::set<std::string> refusals;
  for (const KernelProfile& kernel : profile.kernels) {
    for (const std::string& line : kernel.schedule) {
      if (KernelSchedule::is_refusal(line))
        refusals.insert(runtime::printable(kernel.name + ": " + line) + "\n");
    }
  }
  return format_fields(fields, rows, width) + runtime::join(refusals, "");
}

std::string group_table(const Profile& profile, size_t width, const Grouping& grouping) {
  std::vector<Field> fields = cost_fields(profile);
  fields.push_back({{std::string(name_of(grouping.by)), Column::Path}});
  std::vector<Row> rows;
  for (const GroupProfile& group : group_kernels(profile, grouping))
    rows.emplace_back(cost_cells(group, profile)).push_back(group.name);
  return format_fields(fields, rows, width);
}

/// Joins phrases with commas, and starts an indented line where the next would not fit.
std::string wrap(const std::vector<std::string>& phrases, size_t width) {
  std::string text = phrases[0];
  size_t line_start = 0;
  for (const std::string& phrase : std::span(phrases).subspan(1)) {
    const bool fits = text.size() - line_start + phrase.size() + 3 <= width;
    if (!fits) line_start = text.size() + 2;
    text += (fits ? ", " : ",\n  ") + phrase;
  }
  return text + "\n";
}

std::string summarise(const Profile& profile, size_t width) {
  const MemoryUse& memory = profile.memory;
  std::string text = wrap({format_ms(profile.total_ms, profile) + " ms an inference",
                           format_ms(profile.kernel_cost().total_ms, profile) + " ms in kernels",
                           format_ms(profile.overhead_ms, profile) + " ms in the VM"},
                          width);
  text += wrap({"peak memory: " + format_bytes(memory.peak()), "weights " + format_bytes(memory.weights),
                "working " + format_bytes(memory.working + memory.scratch),
                "inputs and outputs " + format_bytes(memory.inputs + memory.outputs)},
               width);
  if (profile.roofline && !profile.roofline->bandwidths.empty()) {
    const Roofline::Bandwidth& largest = profile.roofline->bandwidths.back();
    text += wrap({fmt::format("roofline: {:.0f} GFLOP/s", profile.roofline->gflops),
                  fmt::format("{:.0f} GB/s from a block of {}", largest.gb_per_second,
                              format_bytes(static_cast<size_t>(largest.bytes)))},
                 width);
  }
  return text + fmt::format("runs: {}, threads: {}\n", profile.runs, profile.threads);
}

/// Some spreadsheets skip spaces before they look for a formula.
std::string csv_cell(const std::string& text) {
  const size_t start = text.find_first_not_of(' ');
  const bool is_formula = start != std::string::npos && text.find_first_of("=+-@\t\r\n") == start;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char character : runtime::valid_utf8(text)) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

constexpr std::string_view kCostTitles =
    "calls,total_ms,share,operations,bytes,gflops,gb_per_second,of_roofline";

std::string csv_costs(const Cost& cost, const Profile& profile) {
  return fmt::format("{},{:.6f},{:.4f},{:.0f},{:.0f},{:.3f},{:.3f},{}", cost.calls, cost.total_ms,
                     profile.total_ms > 0 ? cost.total_ms / profile.total_ms : 0, cost.operations, cost.bytes,
                     cost.gflops(), cost.gb_per_second(),
                     profile.roofline ? fmt::format("{:.4f}", cost.of_roofline()) : "");
}

/// An artifact may hold any number.
template <typename Enum>
std::string_view name_among(std::initializer_list<std::string_view> names, Enum value) {
  return static_cast<size_t>(value) < names.size() ? names.begin()[static_cast<size_t>(value)] : "unknown";
}

}  // namespace

std::string_view name_of(Scheduler scheduler) {
  return name_among({"none", "rule", "record", "hand", "host"}, scheduler);
}
std::string_view name_of(Fate fate) { return name_among({"folded", "removed", "bytecode", "lost"}, fate); }

std::string profile_table(const Profile& profile, size_t width, std::optional<Grouping> grouping) {
  return (grouping ? "" : kernel_table(profile, width) + "\n") +
         group_table(profile, width, grouping.value_or(Grouping{Grouping::By::Operator})) + "\n" +
         summarise(profile, width);
}

std::string profile_csv(const Profile& profile, std::optional<Grouping> grouping) {
  if (grouping) {
    std::string text = fmt::format("{},{}\n", name_of(grouping->by), kCostTitles);
    for (const GroupProfile& group : group_kernels(profile, *grouping))
      text += fmt::format("{},{}\n", csv_cell(group.name), csv_costs(group, profile));
    return text;
  }
  std::string text =
      fmt::format("name,op_type,onnx_nodes,shapes,{},p10_ms,p90_ms,scheduled_by,precision\n", kCostTitles);
  for (const KernelProfile& kernel : profile.kernels) {
    // In some countries a spreadsheet cuts lines at semicolons, which would start a cell with a bare name.
    const Row labels{kernel.name, kernel.op_type(), join(kernel.nodes, " | ", &OnnxNode::name),
                     kernel.shapes};
    text +=
        fmt::format("{},{},{:.6f},{:.6f},{},{}\n", join(labels, ",", csv_cell), csv_costs(kernel, profile),
                    kernel.p10_ms, kernel.p90_ms, name_of(kernel.scheduler), csv_cell(kernel.precision));
  }
  return text;
}

}  // namespace ingot::vm
