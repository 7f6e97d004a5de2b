#include <algorithm>
#include <unordered_set>

#include "graph/ir/control_flow.h"
#include "graph/ir/rounding.h"
#include "graph/ops/cache.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/passes.h"

namespace ingot::graph {
namespace {

Value with_dtype(const Value& value, DType dtype) {
  return Value({.type = {dtype, value.shape()}, .is_constant = value->is_constant});
}

/// A cast whose output exists already.
Node cast_node(const Value& input, const Value& output, Origins origins = {}) {
  Elementwise op;
  op.label = "cast";
  op.body = tir::cast(output.dtype(), op.arguments.emplace_back("x0", input.dtype()));
  return {std::make_shared<const Elementwise>(std::move(op)), {input}, {output}, std::move(origins)};
}

/// If the value is a short float, an f32 in its place, which a node that is added to `nodes` casts it to.
Value cast_to_f32(const Value& value, std::vector<Node>& nodes) {
  if (!is_short_float(value.dtype())) return value;
  return nodes.emplace_back(cast_node(value, with_dtype(value, DType::F32))).outputs[0];
}

/// The reverse: the node gives the value from the f32.
Value cast_from_f32(const Value& value, std::vector<Node>& nodes) {
  if (!is_short_float(value.dtype())) return value;
  return nodes.emplace_back(cast_node(with_dtype(value, DType::F32), value)).inputs[0];
}

class RoundingSkipper {
 public:
  RoundingSkipper(const Function& function, ValueSet stored_narrow)
      : result_{function.name, function.parameters, {}, function.results},
        stored_narrow_(std::move(stored_narrow)) {
    for (const Result& result : function.results) results_.insert(result.value);
    for (const Node& node : function.nodes) add(node);
    for (const Result& result : function.results) round(result.value);
  }

  Function finish() && { return eliminate_dead_code(std::move(result_)); }

 private:
  /// The f32 that holds a short float, and what the node that gave it came from.
  struct Wide {
    Value value;
    Origins origins;
    bool is_also_rounded = false;
  };

  void add(const Node& stated) {
    const auto is_wide = [&](const Value& input) { return wide_.contains(input); };
    if (stated.op->is_instruction() && !stated.as<View>()) {
      for (const Value& input : stated.inputs) round(input);
      result_.nodes.push_back(stated);
    } else if (std::ranges::any_of(stated.inputs, is_wide)) {
      const bool is_cache =
          (extends_cache(stated) || stated.as<WriteTokens>()) && results_.contains(stated.outputs[0]);
      is_cache ? add_cache(stated) : add_unrounded(stated);
    } else if (!stated.as<View>() && rounds_an_output(define(stated))) {
      add_unrounded(stated);
    } else {
      result_.nodes.push_back(stated);
    }
    for (const Value& output : stated.outputs) {
      if (!stored_narrow_.contains(output)) continue;
      round(output);
      wide_.erase(output);
    }
  }

  void add_unrounded(const Node& stated) {
    Node node = stated;
    node.stated_dtypes.emplace();
    for (Value& input : node.inputs) {
      node.stated_dtypes->push_back(input.dtype());
      if (wide_.contains(input)) input = wide_.at(input).value;
    }
    const std::vector<Buffer> outputs = node.as<View>() ? std::vector<Buffer>() : define(node).outputs();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const DType dtype = node.as<View>() ? node.inputs[0].dtype() : outputs[i]->dtype;
      if (dtype == node.outputs[i].dtype()) continue;
      node.outputs[i] = with_dtype(node.outputs[i], dtype);
      wide_[stated.outputs[i]] = {node.outputs[i], node.origins};
    }
    result_.nodes.push_back(std::move(node));
  }

  /// A cache can grow in place only if it is its past and new tokens as they are, so those are rounded
  /// instead. Any other user gets a twin.
  void add_cache(Node stated) {
    for (const Value& input : stated.inputs) round(input);
    result_.nodes.push_back(stated);
    stated.tensors.clear();
    add_unrounded(stated);
    wide_.at(stated.outputs[0]).is_also_rounded = true;
  }

  /// Gives a value in its stated dtype.
  void round(const Value& value) {
    const auto found = wide_.find(value);
    if (found == wide_.end() || std::exchange(found->second.is_also_rounded, true)) return;
    result_.nodes.push_back(cast_node(found->second.value, value, found->second.origins));
  }

  Function result_;
  std::unordered_set<Value> results_;
  std::unordered_set<Value> stored_narrow_;
  std::unordered_map<Value, Wide> wide_;
};

bool has_short_floats(const Node& node) {
  const auto is_short = [](const Value& value) { return is_short_float(value.dtype()); };
  return std::ranges::any_of(node.inputs, is_short) || std::ranges::any_of(node.outputs, is_short);
}

}  // namespace

Function widen_control_flow(const Function& function) {
  const std::unordered_set<Value> parameters(function.parameters.begin(), function.parameters.end());
  Function result{function.name, function.parameters, {}, function.results};
  for (Node node : function.nodes) {
    std::vector<Node> after;
    if (node.as<ControlFlow>() && has_short_floats(node)) {
      const std::shared_ptr<ControlFlow> op = node.as<ControlFlow>()->clone();
      const size_t carried = node.as<Loop>() ? node.as<Loop>()->carried : 0;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        // A parameter has nothing to lose, and may be as large as a cache.
        if (i >= carried && parameters.contains(node.inputs[i])) continue;
        node.inputs[i] = cast_to_f32(node.inputs[i], result.nodes);
        for (Function& body : op->bodies) {
          std::vector<Node> first;
          body.parameters[i] = cast_from_f32(body.parameters[i], first);
          body.nodes.insert(body.nodes.begin(), first.begin(), first.end());
        }
      }
      for (Function& body : op->bodies) {
        for (Result& given : body.results) given.value = cast_to_f32(given.value, body.nodes);
      }
      for (Value& output : node.outputs) output = cast_from_f32(output, after);
      node.op = op;
    }
    result.nodes.push_back(std::move(node));
    result.nodes.insert(result.nodes.end(), after.begin(), after.end());
  }
  return result;
}

Function skip_rounding(const Function& function, const std::function<ValueSet()>& find_narrow) {
  if (std::ranges::none_of(function.nodes, has_short_floats)) return function;
  return RoundingSkipper(function, find_narrow ? find_narrow() : ValueSet()).finish();
}

}  // namespace ingot::graph
