#include <unordered_set>

#include "graph/ir/operator.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {

void verify(const Function& function) {
  std::unordered_set<Value> defined(function.parameters.begin(), function.parameters.end());
  const auto is_available = [&](const Value& value) {
    return value && (value->data || defined.contains(value));
  };
  for (const Node& node : function.nodes) {
    for (const Value& input : node.inputs) {
      INGOT_ASSERT(is_available(input), "{} uses a value that is not defined before it", node.op->name());
    }
    for (const Value& output : node.outputs) {
      INGOT_ASSERT(defined.insert(output).second, "{} defines a value again", node.op->name());
    }
    if (node.op->is_instruction()) continue;
    const Definition definition = define(node);
    INGOT_ASSERT(definition.outputs().size() == node.outputs.size(), "{} has the wrong number of outputs",
                 node.op->name());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorType type{definition.outputs()[i]->dtype, definition.outputs()[i]->shape};
      INGOT_ASSERT(type == node.outputs[i].type(), "{} gives {}, but its output is {}", node.op->name(),
                   to_string(type), to_string(node.outputs[i].type()));
    }
  }
  for (const Result& result : function.results) {
    INGOT_ASSERT(is_available(result.value), "the result \"{}\" is not defined", result.name);
  }
}

}  // namespace ingot::graph
