#include <algorithm>

#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// A value that is `transpose(source, permutation)`.
struct Transposed {
  Value source;
  Permutation permutation;
};

std::optional<Transposed> as_transposed(const Rewriter& rewriter, const Value& value) {
  const Node* node = value->is_constant ? nullptr : rewriter.builder.producer(value);
  if (node == nullptr || !node->as<Transpose>()) return std::nullopt;
  return Transposed{node->inputs[0], node->as<Transpose>()->permutation};
}

/// Transposes, merging with a transpose that gave the value.
Value transposed(Rewriter& rewriter, const Value& value, const Permutation& permutation) {
  const std::optional<Transposed> inner = as_transposed(rewriter, value);
  if (!inner) return transpose(rewriter.builder, value, permutation);
  return transpose(rewriter.builder, inner->source, permute(inner->permutation, permutation));
}

/// The operator that does to the source of a transpose what the node's does to its result, if there is one.
std::shared_ptr<const Operator> before_transpose(const Node& node, const Permutation& permutation) {
  const Permutation back = inverse(permutation);
  if (node.as<Elementwise>()) return node.op;
  if (const auto* join = node.as<Concat>()) return std::make_shared<const Concat>(permutation[join->axis]);
  if (const auto* cut = node.as<Slice>()) return std::make_shared<const Slice>(permute(cut->ranges, back));
  if (const auto* pad = node.as<Pad>()) {
    return std::make_shared<const Pad>(permute(pad->before, back), permute(pad->after, back), pad->mode);
  }
  if (const auto* reduce = node.as<Reduce>()) {
    Permutation axes = permute(permutation, reduce->axes);
    std::ranges::sort(axes);
    return std::make_shared<const Reduce>(reduce->kind, std::move(axes));
  }
  const bool keeps_rows = permutation.back() == permutation.size() - 1;
  return keeps_rows && (node.as<Softmax>() || node.as<Normalize>()) ? node.op : nullptr;
}

Value sink_transpose(Rewriter& rewriter, const Node& node) {
  if (const auto* outer = node.as<Transpose>()) {
    return as_transposed(rewriter, node.inputs[0]) ? transposed(rewriter, node.inputs[0], outer->permutation)
                                                   : Value();
  }
  if (node.as<Reshape>()) {
    // A transpose that only moves dimensions of extent one is a reshape, and those cancel in the same way.
    return reshape(rewriter.builder, node.inputs[0], node.outputs[0].shape());
  }
  const size_t rank = node.outputs[0].rank();
  std::optional<Transposed> leading;
  for (const Value& input : node.inputs) {
    // An operand that is broadcast is too small to decide the layout.
    const bool is_whole =
        input.rank() == rank && (!node.as<Elementwise>() || input.shape() == node.outputs[0].shape());
    if (!leading && is_whole) leading = as_transposed(rewriter, input);
  }
  const auto op = leading ? before_transpose(node, leading->permutation) : nullptr;
  if (!op) return {};

  std::vector<Value> inputs;
  for (const Value& input : node.inputs) {
    const Value aligned = reshape(rewriter.builder, input,
                                  joined(Shape(rank - std::min(rank, input.rank()), 1), input.shape()));
    inputs.push_back(input.rank() == 0 ? input
                                       : transposed(rewriter, aligned, inverse(leading->permutation)));
  }
  return transpose(rewriter.builder, rewriter.builder.add(op, std::move(inputs))[0], leading->permutation);
}

}  // namespace

Function propagate_layouts(const Function& function) { return Rewriter::run(function, sink_transpose); }

}  // namespace ingot::graph
