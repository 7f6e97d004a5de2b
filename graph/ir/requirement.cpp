#include "graph/ir/requirement.h"

#include "tir/arith/analyzer.h"
#include "tir/text/printer.h"

namespace ingot::graph {

std::optional<Requirement> settle(Requirement requirement) {
  requirement.condition = tir::simplify(requirement.condition);
  if (requirement.condition.is_integer(1)) return std::nullopt;
  requirement.values = tir::simplify(requirement.values);
  if (!requirement.condition.is_integer()) return requirement;
  std::string message = requirement.message;
  for (const Expr& value : requirement.values) {
    const size_t hole = message.find("{}");
    if (hole != std::string::npos) message.replace(hole, 2, tir::to_string(value));
  }
  throw Error(message);
}

}  // namespace ingot::graph
