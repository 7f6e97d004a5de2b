#include "driver/report/step_times.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/io/table.h"

namespace ingot::driver {

void StepTimes::add(std::string_view step, double seconds) {
  auto known = std::ranges::find(steps_, step, &Step::name);
  if (known == steps_.end()) known = steps_.insert(known, {std::string(step)});
  ++known->count;
  known->seconds += seconds;
}

std::string StepTimes::table(size_t width) const {
  using runtime::Column;
  double total = 0;
  for (const Step& step : steps_) total += step.seconds;
  std::vector<runtime::Row> rows;
  for (const Step& step : steps_) {
    rows.push_back({fmt::format("{:.3f}", step.seconds), fmt::format("{:.1f}%", 100 * step.seconds / total),
                    std::to_string(step.count), step.name});
  }
  return runtime::format_table(
      {{"seconds", Column::Number}, {"share", Column::Number}, {"times", Column::Number}, {"step"}}, rows,
      width);
}

}  // namespace ingot::driver
