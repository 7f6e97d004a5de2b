#include <algorithm>
#include <unordered_set>

#include "graph/ir/operator.h"
#include "graph/passes/keep_tensors.h"
#include "graph/passes/passes.h"

namespace ingot::graph {

Function eliminate_dead_code(Function function) {
  std::unordered_set<Value> needed(function.nodes.size());
  for (const Result& result : function.results) needed.insert(result.value);
  std::vector<const Node*> live_nodes;
  for (auto node = function.nodes.rbegin(); node != function.nodes.rend(); ++node) {
    const auto is_needed = [&](const Value& output) { return needed.contains(output); };
    if (!node->op->has_effect() && std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    live_nodes.push_back(&*node);
  }
  if (live_nodes.size() == function.nodes.size()) return function;

  Function live{function.name, function.parameters, {}, function.results};
  for (auto node = live_nodes.rbegin(); node != live_nodes.rend(); ++node) live.nodes.push_back(**node);
  return keep_tensors(function, std::move(live));
}

}  // namespace ingot::graph
