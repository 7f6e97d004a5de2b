#include <nlohmann/json.hpp>

#include <cmath>

#include "runtime/io/table.h"
#include "tune/tune.h"

namespace ingot::tune {
namespace {

using Json = nlohmann::ordered_json;

std::string as_clock(double seconds) {
  const int64_t whole = std::llround(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

runtime::Row row_of(const TaskReport& task) {
  const auto if_measured = [&](std::string text) { return task.best_ms > 0 ? std::move(text) : "-"; };
  return {task.name,
          task.hash.substr(0, 8),
          std::to_string(task.calls),
          task.failures == 0 ? std::to_string(task.trials)
                             : fmt::format("{} ({} failed)", task.trials, task.failures),
          if_measured(fmt::format("{:.3f}", task.default_ms)),
          if_measured(fmt::format("{:.3f}", task.best_ms)),
          if_measured(fmt::format("{:.1f}", task.gigaflops)),
          if_measured(fmt::format("{:.2f}x", task.default_ms / task.best_ms)),
          task.finished};
}

}  // namespace

std::string to_string(const Report& report, size_t width, size_t most_tasks) {
  using runtime::Column;
  const std::vector<Column> columns{{"task"},
                                    {"hash", Column::Number},
                                    {"calls", Column::Number},
                                    {"trials", Column::Number},
                                    {"default ms", Column::Number},
                                    {"best ms", Column::Number},
                                    {"GFLOP/s", Column::Number},
                                    {"gain", Column::Number},
                                    {""}};
  std::vector<runtime::Row> rows;
  for (size_t i = 0; i < std::min(report.tasks.size(), most_tasks); ++i)
    rows.push_back(row_of(report.tasks[i]));
  if (!rows.empty() && rows.size() < report.tasks.size()) {
    rows.push_back({fmt::format("and {} more", report.tasks.size() - rows.size())});
    rows.back().resize(columns.size());
  }
  return fmt::format(
      "{}{} trials in {}{}, gain {:.3f}x{}: {}\n", rows.empty() ? "" : format_table(columns, rows, width),
      report.trials, as_clock(report.seconds),
      report.seconds_left > 0 ? fmt::format(", {} left", as_clock(report.seconds_left)) : "",
      report.model_gain.value_or(report.gain), report.model_gain ? " in the whole model" : "", report.status);
}

std::string to_json(const Report& report) {
  Json tasks = Json::array();
  for (const TaskReport& task : report.tasks) {
    tasks.push_back({{"name", task.name},
                     {"hash", task.hash},
                     {"calls", task.calls},
                     {"trials", task.trials},
                     {"failures", task.failures},
                     {"default_ms", task.default_ms},
                     {"best_ms", task.best_ms},
                     {"gigaflops", task.gigaflops},
                     {"finished", task.finished}});
  }
  const Json json{
      {"trials", report.trials}, {"seconds", report.seconds},
      {"gain", report.gain},     {"model_gain", report.model_gain ? Json(*report.model_gain) : Json()},
      {"status", report.status}, {"tasks", tasks}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot::tune
