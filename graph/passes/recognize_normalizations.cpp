#include "graph/ops/reduction.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

using tir::Op;

/// Looks back from a node for `c / sqrt(mean(c * c) + epsilon)`, where `c` may be `x - mean(x)`.
class NormalizationMatcher {
 public:
  explicit NormalizationMatcher(Rewriter& rewriter) : rewriter_(rewriter) {}

  Value replace(const Node& node) {
    if (is(node, Op::Div)) return replace(node.inputs[0], node.inputs[1]);
    if (!is(node, Op::Mul)) return {};
    for (const size_t side : {0, 1}) {
      matched_.clear();
      const Value deviation = reciprocal_of(node.inputs[side]);
      if (Value result = deviation ? replace(node.inputs[1 - side], deviation) : Value()) return result;
    }
    return {};
  }

 private:
  /// The operands of the node, which is noted as part of the pattern; or none.
  std::vector<Value> operands(const std::optional<Node>& node) {
    return node ? matched_.emplace_back(*node).inputs : std::vector<Value>();
  }

  Value reciprocal_of(const Value& value) {
    const std::optional<Node> node = rewriter_.match<Elementwise>(value);
    if (!node) return {};
    const Elementwise& op = *node->as<Elementwise>();
    const bool is_reciprocal = op.arguments.size() == 1 && op.body.is(Op::Div) &&
                               op.arguments[0].dtype() == op.body.dtype() &&
                               op.body == tir::like(op.arguments[0], 1) / op.arguments[0];
    return is_reciprocal || (op.is(Op::Div) && scalar_value(node->inputs[0]) == 1.0) ? operands(node).back()
                                                                                     : Value();
  }

  /// The input, if the value is its mean over the last dimension.
  Value averaged(const Value& value) {
    const std::optional<Node> node = rewriter_.match<Reduce>(value);
    const bool is_row_mean = node && node->as<Reduce>()->kind == Reduce::Kind::Mean &&
                             node->as<Reduce>()->axes == std::vector{value.rank() - 1};
    return is_row_mean ? operands(node)[0] : Value();
  }

  Value replace(const Value& centred, const Value& deviation) {
    const std::vector<Value> root = operands(rewriter_.match(Op::Sqrt, deviation));
    const std::optional<Node> sum = root.empty() ? std::nullopt : rewriter_.match(Op::Add, root[0]);
    const std::optional<WithConstant> shifted =
        sum ? split_constant(matched_.emplace_back(*sum)) : std::nullopt;
    const std::optional<double> epsilon = shifted ? scalar_value(shifted->constant) : std::nullopt;
    const Value squares =
        epsilon && deviation.rank() == centred.rank() ? averaged(shifted->variable) : Value();
    if (!squares || operands(rewriter_.match(Op::Mul, squares)) != std::vector{centred, centred}) return {};

    constexpr int kUsesInPattern = 3;
    const std::optional<Node> difference = rewriter_.match(Op::Sub, centred, kUsesInPattern);
    const bool is_centred = difference && averaged(difference->inputs[1]) == difference->inputs[0];
    const Value input = is_centred ? operands(difference)[0] : centred;
    // A profile files the kernel under the last node absorbed, and a mean says more than a subtraction.
    for (const bool is_mean : {false, true}) {
      for (const Node& node : matched_) {
        if ((node.as<Reduce>() != nullptr) == is_mean) rewriter_.absorb(node);
      }
    }
    return rewriter_.builder.emit(Normalize(*epsilon, is_centred), {input});
  }

  Rewriter& rewriter_;
  std::vector<Node> matched_;
};

/// Looks back from a node for `s - log(sum(exp(s)))`, where `s` is `x - max(x)`. As it is spelt, a
/// probability near one is lost in the sum.
Value as_log_softmax(Rewriter& rewriter, const Node& node) {
  const auto logarithm = is(node, Op::Sub) ? rewriter.match(Op::Log, node.inputs[1]) : std::nullopt;
  const auto total = logarithm ? rewriter.match<Reduce>(logarithm->inputs[0]) : std::nullopt;
  const auto power = total ? rewriter.match(Op::Exp, total->inputs[0]) : std::nullopt;
  if (!power || power->inputs[0] != node.inputs[0]) return {};
  const auto shifted = rewriter.match(Op::Sub, node.inputs[0], 2);
  const auto peak = shifted ? rewriter.match<Reduce>(shifted->inputs[1]) : std::nullopt;
  if (!peak || peak->inputs[0] != shifted->inputs[0]) return {};
  const Reduce& sum = *total->as<Reduce>();
  const Reduce& largest = *peak->as<Reduce>();
  if (sum.kind != Reduce::Kind::Sum || largest.kind != Reduce::Kind::Max) return {};
  if (sum.axes.size() != 1 || sum.axes != largest.axes) return {};
  for (const Node& step : {*logarithm, *total, *power, *shifted, *peak}) rewriter.absorb(step);
  return softmax(rewriter.builder, peak->inputs[0], sum.axes[0], /*is_log=*/true);
}

}  // namespace

Function recognize_normalizations(const Function& function) {
  return Rewriter::run(function, [](Rewriter& rewriter, const Node& node) {
    if (Value result = as_log_softmax(rewriter, node)) return result;
    return NormalizationMatcher(rewriter).replace(node);
  });
}

}  // namespace ingot::graph
