#include "tir/schedule/trace.h"

#include <fmt/format.h>

namespace ingot::tir {

std::string to_string(const Step& step) {
  const std::string call = fmt::format("{}({})", step.primitive, fmt::join(step.arguments, ", "));
  return step.results.empty() ? call : fmt::format("{} = {}", fmt::join(step.results, ", "), call);
}

std::string to_string(const Trace& trace) {
  std::string text;
  for (const Step& step : trace) text += to_string(step) + "\n";
  return text;
}

}  // namespace ingot::tir
