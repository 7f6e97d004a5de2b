#include "graph/passes/rewriter.h"

#include "graph/ir/onnx_tensor.h"
#include "graph/ir/uses.h"
#include "graph/ops/movement.h"
#include "graph/passes/passes.h"

namespace ingot::graph {

Function Rewriter::run(const Function& function, const Rule& rule) {
  Rewriter rewriter(function);
  rewriter.uses_ = count_uses(function);

  std::unordered_map<Value, Value> replacements;
  const auto current = [&](const Value& value) {
    return replacements.contains(value) ? replacements.at(value) : value;
  };
  for (Node node : function.nodes) {
    for (Value& input : node.inputs) input = current(input);
    rewriter.builder.set_origins(node.origins);
    Value replacement =
        node.op->is_instruction() || node.outputs.size() != 1 ? Value() : rule(rewriter, node);
    if (!replacement) {
      rewriter.builder.append(std::move(node));
      continue;
    }
    // The same extents may have come out under other formulas.
    replacement = reshape(rewriter.builder, replacement, node.outputs[0].shape());
    rewriter.uses_[replacement] += rewriter.uses(node.outputs[0]);
    replacements[node.outputs[0]] = replacement;
    for (const auto& tensor : node.tensors) rewriter.builder.track(replacement, *tensor);
  }
  for (const Result& result : function.results) rewriter.builder.result(result.name, current(result.value));
  Function result = rewriter.builder.finish();
  result.parameters = function.parameters;
  return eliminate_dead_code(std::move(result));
}

int Rewriter::uses(const Value& value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() ? 0 : found->second;
}

std::optional<Node> Rewriter::match(tir::Op op, const Value& value, int most_uses) const {
  std::optional<Node> node = match<Elementwise>(value, most_uses);
  return node && is(*node, op) ? node : std::nullopt;
}

void Rewriter::absorb(const Node& node) {
  // Patterns are matched backwards, and the node that names a kernel comes first.
  Origins origins = node.origins;
  merge(origins, builder.origins());
  builder.set_origins(std::move(origins));
}

bool is(const Node& node, tir::Op op) { return node.as<Elementwise>() && node.as<Elementwise>()->is(op); }

std::optional<WithConstant> split_constant(const Node& node) {
  if (node.inputs.size() != 2 || node.inputs[0]->is_constant == node.inputs[1]->is_constant)
    return std::nullopt;
  const size_t constant = node.inputs[0]->is_constant ? 0 : 1;
  return WithConstant{node.inputs[1 - constant], node.inputs[constant]};
}

std::optional<double> scalar_value(const Value& value) {
  return value->data && value->data->size() == 1 ? std::optional(value->data->number_at(0)) : std::nullopt;
}

}  // namespace ingot::graph
