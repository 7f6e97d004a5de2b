#include "tir/schedule/trace.h"

#include <fmt/format.h>

#include <map>

namespace ingot::tir {

std::string to_string(const Step& step) {
  std::string text = step.results.empty() ? "" : fmt::format("{} = ", fmt::join(step.results, ", "));
  text += fmt::format("{}({})", step.primitive, fmt::join(step.arguments, ", "));
  return step.decision.empty() ? text : fmt::format("{} chose [{}]", text, fmt::join(step.decision, ", "));
}

std::string to_string(const Trace& trace) {
  std::map<std::string, std::string> declared;
  std::string declarations;
  std::string steps;
  for (const Step& step : trace) {
    if (!step.declaration.empty() && !step.arguments.empty()) {
      // A second intrinsic of one name must not come before the steps that use the first.
      std::string& current = declared[step.arguments.back()];
      if (current != step.declaration) (current.empty() ? declarations : steps) += step.declaration + "\n";
      current = step.declaration;
    }
    steps += to_string(step) + "\n";
  }
  return declarations + steps;
}

}  // namespace ingot::tir
