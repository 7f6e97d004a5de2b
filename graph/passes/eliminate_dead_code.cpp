#include <algorithm>
#include <unordered_set>

#include "graph/ir/operator.h"
#include "graph/passes/keep_tensors.h"
#include "graph/passes/passes.h"

namespace ingot::graph {

Function eliminate_dead_code(const Function& function) {
  std::unordered_set<Value> needed;
  for (const Result& result : function.results) needed.insert(result.value);
  Function live{function.name, function.parameters, {}, function.results};
  for (auto node = function.nodes.rbegin(); node != function.nodes.rend(); ++node) {
    const auto is_needed = [&](const Value& output) { return needed.contains(output); };
    if (!node->op->has_effect() && std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    live.nodes.push_back(*node);
  }
  std::ranges::reverse(live.nodes);
  return keep_tensors(function, std::move(live));
}

}  // namespace ingot::graph
