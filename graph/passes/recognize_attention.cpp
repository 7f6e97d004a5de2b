#include <algorithm>

#include "graph/ops/attention.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/passes/decoders.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// The elementwise nodes that lead from the result of one `Start` node to a value.
template <typename Start>
class ChainFinder {
 public:
  ChainFinder(const Rewriter& rewriter, const Value& end) : rewriter_(rewriter), end_(end) {
    descends(end, kLongest);
  }

  /// The start and then the steps, if there is a chain and nothing outside it needs its values.
  std::optional<std::vector<Node>> nodes() const {
    std::unordered_map<Value, int> uses{{end_, 1}};
    for (const Node& node : nodes_) {
      for (const Value& input : node.inputs) ++uses[input];
    }
    const auto is_private = [&](const Node& node) {
      return rewriter_.uses(node.outputs[0]) == uses[node.outputs[0]];
    };
    return !nodes_.empty() && std::ranges::all_of(nodes_, is_private) ? std::optional(nodes_) : std::nullopt;
  }

 private:
  static constexpr int kLongest = 6;

  bool descends(const Value& value, int steps_left) {
    if (std::ranges::any_of(nodes_, [&](const Node& node) { return node.outputs[0] == value; })) return true;
    const Node* node = value.shape() == end_.shape() ? rewriter_.builder.producer(value) : nullptr;
    if (node == nullptr) return false;
    bool found = nodes_.empty() && node->as<Start>();
    if (node->as<Elementwise>() && steps_left > 0) {
      for (const Value& input : node->inputs) found |= descends(input, steps_left - 1);
    }
    if (found) nodes_.push_back(*node);
    return found;
  }

  const Rewriter& rewriter_;
  Value end_;
  std::vector<Node> nodes_;
};

ElementwiseChain to_chain(const std::vector<Node>& nodes) {
  ElementwiseChain chain;
  std::vector<Value> results;
  for (const Node& step : std::span(nodes).subspan(1)) {
    for (const Value& input : step.inputs) {
      const bool is_known =
          input == nodes[0].outputs[0] ||
          std::ranges::count(results, input) + std::ranges::count(chain.operands, input) > 0;
      if (!is_known) chain.operands.push_back(input);
    }
    results.push_back(step.outputs[0]);
  }
  std::vector<Value> all{nodes[0].outputs[0]};
  all.insert(all.end(), chain.operands.begin(), chain.operands.end());
  all.insert(all.end(), results.begin(), results.end());
  for (const Node& step : std::span(nodes).subspan(1)) {
    chain.steps.push_back({step.op});
    for (const Value& input : step.inputs)
      chain.steps.back().inputs.push_back(std::ranges::find(all, input) - all.begin());
  }
  return chain;
}

Value replace(Rewriter& rewriter, const Node& node, const tir::Target& target) {
  if (!node.as<MatMul>()) return {};
  const auto after = ChainFinder<Softmax>(rewriter, node.inputs[0]).nodes();
  if (!after || after->front().as<Softmax>()->is_log) return {};
  const auto before = ChainFinder<MatMul>(rewriter, after->front().inputs[0]).nodes();
  const Shape batch = batch_of(node.outputs[0].shape());
  if (!before || batch_of(node.inputs[0].shape()) != batch) return {};
  const auto keeps_dtype = [&](const std::vector<Node>& chain) {
    return chain.front().outputs[0].dtype() == node.outputs[0].dtype() &&
           chain.back().outputs[0].dtype() == node.outputs[0].dtype();
  };
  if (!keeps_dtype(*before) || !keeps_dtype(*after)) return {};

  for (const std::vector<Node>* chain : {&*after, &*before}) {
    std::for_each(chain->rbegin(), chain->rend(), [&](const Node& step) { rewriter.absorb(step); });
  }
  const auto for_each_head = [&](const Value& operand) {
    return broadcast_to(rewriter.builder, operand,
                        joined(batch, {operand.shape().end()[-2], operand.shape().back()}));
  };
  const Value query = for_each_head(before->front().inputs[0]);
  const Value key = for_each_head(before->front().inputs[1]);
  const Value value = for_each_head(node.inputs[1]);
  if (Value cached =
          attend_to_cache(rewriter.builder, query, key, value, to_chain(*before), to_chain(*after), target))
    return cached;
  // With one query there is nothing to share the packing of keys and values with.
  if (query.shape().end()[-2].is_integer(1)) return {};
  if (target.gpu)
    return tiled_attention(rewriter.builder, query, key, value, to_chain(*before), to_chain(*after));
  return attention(rewriter.builder, query, key, value, to_chain(*before), to_chain(*after), target);
}

}  // namespace

Function recognize_attention(const Function& function, const tir::Target& target) {
  return Rewriter::run(function,
                       [&](Rewriter& rewriter, const Node& node) { return replace(rewriter, node, target); });
}

}  // namespace ingot::graph
