#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/program.h"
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

}  // namespace

ValueSet find_constants(const Function& function, Cost& allowance,
                        const std::function<bool(const Node&)>& is_wanted) {
  Selector selector(allowance);
  ValueSet constants;
  for (const Node& node : function.nodes) {
    if ((!is_wanted || is_wanted(node)) && selector.take(node))
      constants.insert(node.outputs.begin(), node.outputs.end());
  }
  return constants;
}

std::vector<Function> fold_constants(std::vector<Function> functions,
                                     const std::function<bool(const Node&)>& is_constant,
                                     const Evaluator& evaluate) {
  Function constants;
  ValueSet computed;
  std::vector<Value*> mentions;
  for (Function& function : functions) {
    for (Node& node : std::exchange(function.nodes, {})) {
      if (!is_constant(node)) {
        function.nodes.push_back(std::move(node));
      } else if (!computed.contains(node.outputs[0])) {
        computed.insert(node.outputs.begin(), node.outputs.end());
        constants.nodes.push_back(std::move(node));
      }
    }
    for (Node& node : function.nodes) {
      for (Value& input : node.inputs) mentions.push_back(&input);
    }
    for (Result& result : function.results) mentions.push_back(&result.value);
  }
  std::erase_if(mentions, [&](const Value* value) { return !computed.contains(*value); });
  if (mentions.empty()) return functions;

  for (const Value* value : mentions) constants.results.push_back({"", *value});
  constants = eliminate_common_subexpressions(eliminate_dead_code(std::move(constants)));
  const std::vector<Result> merged = std::exchange(constants.results, {});
  std::unordered_map<Value, size_t> positions;
  for (const Result& result : merged) {
    if (positions.try_emplace(result.value, positions.size()).second)
      constants.results.push_back({std::to_string(constants.results.size()), result.value});
  }
  std::vector<Value> folded;
  for (const Tensor& data : evaluate(constants)) folded.push_back(constant(data));
  for (size_t i = 0; i < mentions.size(); ++i) *mentions[i] = folded[positions.at(merged[i].value)];
  return functions;
}

}  // namespace ingot::graph
