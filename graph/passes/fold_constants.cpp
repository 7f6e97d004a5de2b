#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/program.h"
#include "graph/ops/winograd.h"
#include "graph/passes/passes.h"

namespace ingot::graph {
namespace {

/// For each byte of data behind a node. Widening, padding and transforming a weight stay within this.
constexpr Cost kInProportion{.bytes = 64, .steps = 1024};

/// Decides, node by node in order, which to fold.
class Selector {
 public:
  explicit Selector(Cost& allowance) : allowance_(allowance) {}

  bool is_folded(const Value& value) const { return data_behind_.contains(value); }

  bool take(const Node& node) {
    const auto is_known = [&](const Value& input) { return input->data || is_folded(input); };
    if (node.outputs.empty() || !node.outputs[0]->is_constant || !std::ranges::all_of(node.inputs, is_known))
      return false;
    const double data = data_behind(node);
    const Cost cost = cost_of(to_program("", define(node)), node.inputs.size());
    // Data counts once, however many nodes there are to make something of it.
    const auto covered = [&](double wanted, double proportion, double spent) {
      return std::min({wanted, proportion * data, proportion * all_data_ - spent});
    };
    const Cost explained{covered(cost.bytes, kInProportion.bytes, spent_.bytes),
                         covered(cost.steps, kInProportion.steps, spent_.steps)};
    const Cost left{allowance_.bytes - (cost.bytes - explained.bytes),
                    allowance_.steps - (cost.steps - explained.steps)};
    if (left.bytes < 0 || left.steps < 0) return false;
    allowance_ = left;
    spent_ = {spent_.bytes + explained.bytes, spent_.steps + explained.steps};
    for (const Value& output : node.outputs) data_behind_[output] = data;
    return true;
  }

 private:
  double data_behind(const Node& node) {
    double bytes = 0;
    for (const Value& input : node.inputs) {
      const double own = input->data ? static_cast<double>(input->data->bytes()) : data_behind_.at(input);
      if (input->data && seen_.insert(input).second) all_data_ += own;
      bytes += own;
    }
    // Data that arrives by two paths has been counted twice, which a chain would make exponential.
    return std::min(bytes, all_data_);
  }

  Cost& allowance_;
  std::unordered_map<Value, double> data_behind_;
  std::unordered_set<Value> seen_;
  double all_data_ = 0;
  /// How much of the cost so far that data explains.
  Cost spent_;
};

Function fold_where(const Function& function, const Evaluator& evaluate, Cost& allowance,
                    const std::function<bool(const Node&)>& is_wanted) {
  Function constants;
  Function rest{function.name, function.parameters, {}, function.results};
  Selector selector(allowance);
  for (const Node& node : function.nodes)
    (is_wanted(node) && selector.take(node) ? constants : rest).nodes.push_back(node);

  std::vector<Value*> mentions;
  for (Node& node : rest.nodes) {
    for (Value& input : node.inputs) mentions.push_back(&input);
  }
  for (Result& result : rest.results) mentions.push_back(&result.value);
  std::erase_if(mentions, [&](const Value* value) { return !selector.is_folded(*value); });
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

}  // namespace

Function fold_constants(const Function& function, const Evaluator& evaluate, Cost& allowance) {
  return fold_where(function, evaluate, allowance, [](const Node&) { return true; });
}

Function fold_filters(const Function& function, const Evaluator& evaluate, Cost& allowance) {
  std::unordered_set<Value> wanted;
  const auto is_wanted = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](const Value& output) { return wanted.contains(output); });
  };
  for (auto node = function.nodes.rbegin(); node != function.nodes.rend(); ++node) {
    const auto* conv = node->as<Conv>();
    if (conv && has_winograd_form(*conv, node->inputs[1]) && node->inputs[1]->is_constant)
      wanted.insert(node->inputs[1]);
    if (is_wanted(*node)) wanted.insert(node->inputs.begin(), node->inputs.end());
  }
  return fold_where(function, evaluate, allowance, is_wanted);
}

}  // namespace ingot::graph
