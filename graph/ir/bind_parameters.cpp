#include "graph/ir/bind_parameters.h"

#include <algorithm>

#include "graph/ir/builder.h"

namespace ingot::graph {

Function bind_parameters(const Function& function, const std::map<std::string, Tensor>& values) {
  std::unordered_map<std::string, Value> by_name;
  for (const Value& parameter : function.parameters) by_name[parameter->name] = parameter;
  std::unordered_map<Value, Value> replacements;
  for (const auto& [name, tensor] : values) {
    if (!by_name.contains(name)) throw Error("\"{}\" has no parameter \"{}\" to bind", function.name, name);
    const Value& parameter = by_name.at(name);
    const Value bound = constant(tensor, name);
    if (bound.type() != parameter.type()) {
      throw Error("the parameter \"{}\" is {}, so it cannot be bound to {}", name,
                  to_string(parameter.type()), tensor.type_name());
    }
    replacements[parameter] = bound;
  }

  const auto current = [&](const Value& value) {
    return replacements.contains(value) ? replacements.at(value) : value;
  };
  Builder builder(function.name);
  for (Node node : function.nodes) {
    const bool is_affected =
        std::ranges::any_of(node.inputs, [&](const Value& input) { return replacements.contains(input); });
    std::ranges::transform(node.inputs, node.inputs.begin(), current);
    if (!is_affected || node.op->is_instruction()) {
      builder.append(std::move(node));
      continue;
    }
    // Adding the node afresh finds out whether its outputs are now constants too.
    builder.set_origins(node.origins);
    const std::vector<Value> outputs = builder.add(node.op, node.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) replacements[node.outputs[i]] = outputs[i];
  }
  for (const Result& result : function.results) builder.result(result.name, current(result.value));
  Function result = builder.finish();
  result.parameters = function.parameters;
  std::erase_if(result.parameters, [&](const Value& parameter) { return replacements.contains(parameter); });
  return result;
}

}  // namespace ingot::graph
