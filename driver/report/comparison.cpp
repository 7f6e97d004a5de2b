#include "driver/report/comparison.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"
#include "runtime/io/table.h"

namespace ingot::driver {
namespace {

using runtime::Column;

std::vector<std::string> find_differences(const vm::Profile& before, const vm::Profile& after) {
  std::vector<std::string> differences;
  const auto note = [&](std::string_view what, const auto& earlier, const auto& later) {
    if (earlier != later) differences.push_back(fmt::format("{}: {} before, {} after", what, earlier, later));
  };
  const auto inputs_of = [](const vm::Profile& profile) {
    return runtime::join(profile.inputs, " ", [](const auto& input) { return input.second; });
  };
  note("target", before.target, after.target);
  note("threads", before.threads, after.threads);
  note("inputs", inputs_of(before), inputs_of(after));
  return differences;
}

runtime::Row cells_of(const Comparison::Row& row, int decimals) {
  const auto show = [&](std::optional<double> ms) {
    return ms ? fmt::format("{:.{}f}", *ms, decimals) : "-";
  };
  const bool has_ratio = row.before_ms > 0 && row.after_ms > 0;
  return {show(row.before_ms), show(row.after_ms), fmt::format("{:+.{}f}", row.change_ms(), decimals),
          has_ratio ? fmt::format("{:.2f}x", *row.before_ms / *row.after_ms) : "-", row.name};
}

}  // namespace

Comparison compare_profiles(const vm::Profile& before, const vm::Profile& after, vm::Grouping grouping) {
  if (grouping.depth <= 0) grouping.depth = vm::telling_depth(after);
  std::map<std::string, Comparison::Row> rows;
  for (const vm::GroupProfile& group : group_kernels(before, grouping))
    rows[group.name].before_ms = group.total_ms;
  for (const vm::GroupProfile& group : group_kernels(after, grouping))
    rows[group.name].after_ms = group.total_ms;

  Comparison comparison{grouping, before.total_ms, after.total_ms, {}, find_differences(before, after)};
  for (const auto& [name, row] : rows) comparison.rows.push_back({name, row.before_ms, row.after_ms});
  std::ranges::sort(comparison.rows, std::greater(),
                    [](const Comparison::Row& row) { return std::abs(row.change_ms()); });
  return comparison;
}

std::string comparison_table(const Comparison& comparison, size_t width) {
  const int decimals = comparison.after_ms < 0.1 ? 5 : 3;
  std::vector<runtime::Row> rows;
  for (const Comparison::Row& row : comparison.rows) rows.push_back(cells_of(row, decimals));
  rows.push_back(cells_of({"(an inference)", comparison.before_ms, comparison.after_ms}, decimals));
  std::string text = runtime::format_table({{"before, ms", Column::Number},
                                            {"after, ms", Column::Number},
                                            {"change", Column::Number},
                                            {"speed", Column::Number},
                                            {std::string(name_of(comparison.grouping.by)), Column::Path}},
                                           rows, width);
  for (const std::string& difference : comparison.differences) text += runtime::printable(difference) + "\n";
  return text;
}

}  // namespace ingot::driver
