#include "driver/report/budget.h"

#include <algorithm>

#include "runtime/io/table.h"

namespace ingot::driver {

std::string summarize(const vm::ErrorBudget& budget) {
  const auto is_float32 = [](const vm::LayerPrecision& layer) { return layer.precision == "float32"; };
  if (std::ranges::all_of(budget.layers, is_float32))
    return fmt::format("nothing faster fits an error of {:g}, so all is float32", budget.max_error);
  return fmt::format(
      "error {:.2g} of {:g} on {} samples that the search did not see; {:.3g} ms, and {:.3g} in float32",
      budget.measured_error, budget.max_error, budget.held_out_samples, budget.ms, budget.float32_ms);
}

std::string budget_report(const vm::Program& program, size_t width) {
  using runtime::Column;
  if (program.budget.max_error == 0) return "";
  std::vector<runtime::Row> rows;
  for (const vm::LayerPrecision& layer : program.budget.layers) {
    rows.push_back({layer.node.name, layer.node.op_type, layer.precision,
                    fmt::format("{:.1f}%", 100 * layer.error_share), fmt::format("{:.3f}", layer.saved_ms)});
  }
  const std::vector<Column> columns{{"ONNX node", Column::Path},
                                    {"operator"},
                                    {"precision"},
                                    {"share of error", Column::Number},
                                    {"ms saved", Column::Number}};
  return (rows.empty() ? "" : runtime::format_table(columns, rows, width)) +
         runtime::printable(program.target + ": " + summarize(program.budget)) + "\n";
}

}  // namespace ingot::driver
