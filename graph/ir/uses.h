#pragma once

#include <unordered_map>

#include "graph/ir/graph.h"

namespace ingot::graph {

/// How many operands and results name each value.
inline std::unordered_map<Value, int> count_uses(const Function& function) {
  std::unordered_map<Value, int> uses;
  for (const Node& node : function.nodes) {
    for (const Value& input : node.inputs) ++uses[input];
  }
  for (const Result& result : function.results) ++uses[result.value];
  return uses;
}

}  // namespace ingot::graph
