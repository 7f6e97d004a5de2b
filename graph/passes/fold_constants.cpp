#include <unordered_map>

#include "graph/ir/operator.h"
#include "graph/passes/passes.h"

namespace ingot::graph {

Function fold_constants(const Function& function, const Evaluator& evaluate) {
  Function constants;
  Function rest{function.name, function.parameters, {}, function.results};
  for (const Node& node : function.nodes) {
    const bool is_constant = !node.outputs.empty() && node.outputs[0]->is_constant;
    (is_constant ? constants : rest).nodes.push_back(node);
  }

  std::vector<Value*> mentions;
  for (Node& node : rest.nodes) {
    for (Value& input : node.inputs) mentions.push_back(&input);
  }
  for (Result& result : rest.results) mentions.push_back(&result.value);
  std::erase_if(mentions, [](const Value* value) { return !(*value)->is_constant || (*value)->data; });
  if (mentions.empty()) return rest;

  std::unordered_map<Value, size_t> positions;
  for (const Value* value : mentions) {
    if (positions.try_emplace(*value, positions.size()).second) {
      constants.results.push_back({std::to_string(constants.results.size()), *value});
    }
  }
  std::vector<Value> folded;
  for (const Tensor& data : evaluate(eliminate_dead_code(constants))) folded.push_back(constant(data));
  for (Value* value : mentions) *value = folded[positions.at(*value)];
  return rest;
}

}  // namespace ingot::graph
