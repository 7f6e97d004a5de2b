#include <algorithm>

#include "graph/ir/control_flow.h"
#include "graph/ir/instructions.h"
#include "graph/ops/movement.h"
#include "graph/passes/passes.h"

namespace ingot::graph {

namespace {

/// Whether the node gives a carried value with one more part after it in memory, to be carried on.
bool lengthens(const Node& node, const Function& body, size_t carried) {
  const auto* concat = node.as<Concat>();
  return concat != nullptr && node.inputs.size() == 2 && node.inputs[0] == body.parameters[carried] &&
         node.outputs[0] == body.results[carried].value &&
         std::ranges::count(node.inputs, node.outputs[0].dtype(), &Value::dtype) == 2 &&
         std::ranges::all_of(std::span(node.outputs[0].shape()).first(concat->axis),
                             [](const Expr& extent) { return extent.is_integer(1); });
}

}  // namespace

Function append_in_loops(Function function) {
  for (Node& outer : function.nodes) {
    const auto* original = outer.as<Loop>();
    if (original == nullptr) continue;
    const auto loop = std::make_shared<Loop>(*original);
    Function& body = loop->bodies[0];
    for (Node& node : body.nodes) {
      for (size_t i = 0; node.as<Concat>() && i < loop->carried; ++i) {
        if (lengthens(node, body, i)) node.op = std::make_shared<const Append>();
      }
    }
    outer.op = loop;
  }
  return function;
}

}  // namespace ingot::graph
