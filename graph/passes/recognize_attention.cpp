#include <algorithm>

#include "graph/ops/attention.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/passes/attend_to_cache.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

using tir::Op;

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

/// A chain's steps as one function: of its start, and of the other values that they read.
struct Chain {
  explicit Chain(const std::vector<Node>& nodes) {
    std::unordered_map<Value, Expr> elements;
    const auto add_argument = [&](const Value& value) {
      elements[value] = map.arguments.emplace_back(fmt::format("x{}", map.arguments.size()), value.dtype());
    };
    add_argument(nodes.front().outputs[0]);
    for (const Node& step : std::span(nodes).subspan(1)) {
      tir::Substitution arguments;
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        const Value& input = step.inputs[i];
        if (input->data && input->data->size() == 1 && runtime::is_float(input.dtype()))
          elements[input] = tir::constant(input.dtype(), input->data->number_at(0));
        if (!elements.contains(input)) add_argument(operands.emplace_back(input));
        arguments[step.as<Elementwise>()->arguments[i]] = elements.at(input);
      }
      elements[step.outputs[0]] = tir::substitute(step.as<Elementwise>()->body, arguments);
    }
    map.body = elements.at(nodes.back().outputs[0]);
  }

  Elementwise map;
  std::vector<Value> operands;
};

/// Whether the expression is `share` times something else, or zero. It may ask whether `share` is NaN, which
/// in a softmax holds for a whole row or not at all.
bool is_proportional(const Expr& expr, const Expr& share) {
  const auto is_free = [&](const Expr& part) { return !tir::uses(part, share); };
  const auto holds = [&](size_t operand) { return is_proportional(expr.operand(operand), share); };
  const auto without_tests_for_nan = [&](const Expr& part) {
    return part.is(Op::NotEqual) && part.operand(0) == part.operand(1) ? tir::boolean(false) : part;
  };
  switch (expr.op()) {
    case Op::Float: return expr->number == 0;
    case Op::Cast: return runtime::is_float(expr.dtype()) && holds(0);
    case Op::Mul: return (holds(0) && is_free(expr.operand(1))) || (is_free(expr.operand(0)) && holds(1));
    case Op::Select:
      return is_free(tir::rewrite(expr.operand(0), without_tests_for_nan)) && holds(1) && holds(2);
    default: return expr == share;
  }
}

bool scales_whole_rows(const Chain& chain) {
  const auto is_same_along_row = [](const Value& operand) {
    return operand.rank() == 0 || operand.shape().back().is_integer(1);
  };
  return std::ranges::all_of(chain.operands, is_same_along_row) &&
         is_proportional(chain.map.body, chain.map.arguments[0]);
}

Value replace(Rewriter& rewriter, const Node& node) {
  if (!node.as<MatMul>()) return {};
  const auto after = ChainFinder<Softmax>(rewriter, node.inputs[0]).nodes();
  if (!after || after->front().as<Softmax>()->is_log) return {};
  const auto before = ChainFinder<MatMul>(rewriter, after->front().inputs[0]).nodes();
  const Shape batch = batch_of(node.outputs[0].shape());
  if (!before || batch_of(node.inputs[0].shape()) != batch) return {};
  const DType sums = accumulator_of(node.outputs[0].dtype());
  const Chain score(*before);
  const Chain weight(*after);
  if (accumulator_of(score.map.arguments[0].dtype()) != sums ||
      accumulator_of(score.map.body.dtype()) != sums || !scales_whole_rows(weight))
    return {};

  for (const std::vector<Node>* chain : {&*after, &*before}) {
    std::for_each(chain->rbegin(), chain->rend(), [&](const Node& step) { rewriter.absorb(step); });
  }
  std::vector<Value> inputs;
  for (const Value& operand : {before->front().inputs[0], before->front().inputs[1], node.inputs[1]}) {
    inputs.push_back(broadcast_to(rewriter.builder, operand,
                                  joined(batch, {rows_of(operand.shape()), operand.shape().back()})));
  }
  Attention op;
  op.score = score.map;
  op.weight = weight.map;
  attend_to_cache(rewriter.builder, op, inputs);
  // One query has a single row of scores, which is no burden to hold.
  if (!op.cached_tokens && rows_of(inputs[Attention::kQuery].shape()).is_integer(1)) return {};
  for (const Chain* chain : {&score, &weight})
    inputs.insert(inputs.end(), chain->operands.begin(), chain->operands.end());
  return rewriter.builder.emit(std::move(op), std::move(inputs));
}

}  // namespace

Function recognize_attention(const Function& function) { return Rewriter::run(function, replace); }

}  // namespace ingot::graph
