#include "tir/schedule/trace.h"

#include <fmt/format.h>

#include <set>

namespace ingot::tir {

std::string to_string(const Step& step) {
  std::string text = step.results.empty() ? "" : fmt::format("{} = ", fmt::join(step.results, ", "));
  text += fmt::format("{}({})", step.primitive, fmt::join(step.arguments, ", "));
  return step.decision.empty() ? text : fmt::format("{} chose [{}]", text, fmt::join(step.decision, ", "));
}

std::string to_string(const Trace& trace) {
  std::set<std::string> declared;
  std::string declarations;
  std::string steps;
  for (const Step& step : trace) {
    if (!step.declaration.empty() && declared.insert(step.declaration).second)
      declarations += step.declaration + "\n";
    steps += to_string(step) + "\n";
  }
  return declarations + steps;
}

}  // namespace ingot::tir
