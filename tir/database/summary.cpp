#include "tir/database/summary.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/io/table.h"

namespace ingot::tir {

std::vector<KernelSummary> summarize(std::span<const Record> records) {
  std::map<Machine, std::map<std::string, KernelSummary>> machines;
  for (const Record& record : records) {
    KernelSummary& summary =
        machines[record.machine]
            .try_emplace(record.kernel, KernelSummary{record.kernel, record.name, record.machine})
            .first->second;
    summary.trials += record.stage == Record::Stage::Trial ? 1 : 0;
    summary.failures += record.stage == Record::Stage::Trial && !record.failure.empty() ? 1 : 0;
    if (record.failure.empty()) summary.default_ms = record.timings.back().default_ms;
  }
  std::vector<KernelSummary> summaries;
  for (auto& [machine, kernels] : machines) {
    for (const auto& [kernel, winner] : find_winners(records, machine)) {
      kernels[kernel].default_ms = winner.timings.back().default_ms;
      kernels[kernel].gain = winner.gain();
      kernels[kernel].knobs = winner.knobs;
    }
    const auto start = std::ssize(summaries);
    for (const auto& [kernel, summary] : kernels) summaries.push_back(summary);
    std::ranges::sort(summaries.begin() + start, summaries.end(), std::greater(), &KernelSummary::default_ms);
  }
  return summaries;
}

std::string to_string(const Settings& settings) {
  return runtime::join(settings, " ",
                       [](const auto& knob) { return fmt::format("{}={}", knob.first, knob.second); });
}

std::string to_string(const std::vector<KernelSummary>& summaries, size_t width) {
  using runtime::Column;
  const std::vector<Column> columns{{"kernel"},
                                    {"hash", Column::Number},
                                    {"trials", Column::Number},
                                    {"failed", Column::Number},
                                    {"default ms", Column::Number},
                                    {"gain", Column::Number},
                                    {"knobs"}};
  std::map<Machine, std::vector<runtime::Row>> tables;
  for (const KernelSummary& summary : summaries) {
    tables[summary.machine].push_back({summary.name, summary.kernel.substr(0, 8),
                                       std::to_string(summary.trials), std::to_string(summary.failures),
                                       fmt::format("{:.4f}", summary.default_ms),
                                       fmt::format("{:.2f}x", summary.gain), to_string(summary.knobs)});
  }
  std::string text = summaries.empty() ? "a tuning database with no records\n" : "";
  for (const auto& [machine, rows] : tables) {
    const auto winners =
        std::ranges::count_if(summaries, [&, &machine = machine](const KernelSummary& summary) {
          return summary.machine == machine && summary.gain > 1;
        });
    text +=
        fmt::format("{}tuning records for {}: {} of {} kernels have a winner\n\n{}", text.empty() ? "" : "\n",
                    to_string(machine), winners, rows.size(), format_table(columns, rows, width));
  }
  return text;
}

}  // namespace ingot::tir
