#include <algorithm>
#include <map>

#include "graph/ops/blocked.h"
#include "graph/ops/cache.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/ops/window.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"

namespace ingot::graph {
namespace {

constexpr int64_t kLongRow = 16;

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

/// `reshape(transpose(source))` as `transpose(reshape(source))`, which it is if the reshape only splits
/// dimensions and joins those that are neighbours in the source too. Otherwise null.
Value reshape_first(Rewriter& rewriter, const Transposed& input, const Shape& shape) {
  // Runs of dimensions that hold the same elements before and after, by where they start in the source.
  std::map<size_t, Permutation> runs;
  Permutation axes = input.permutation;
  std::erase_if(axes, [&](size_t axis) { return input.source.shape()[axis].is_integer(1); });
  const auto are_neighbours = [&](size_t left, size_t right) {
    return left < right &&
           std::ranges::none_of(axes, [&](size_t axis) { return left < axis && axis < right; });
  };
  size_t next = 0;
  for (size_t i = 0; i < axes.size();) {
    Permutation& run = runs[axes[i]];
    Expr before = input.source.shape()[axes[i++]];
    for (Expr after = 1; !tir::simplify(before - after).is_integer(0);) {
      if (tir::simplify(tir::floor_mod(before, after)).is_integer(0) && next < shape.size()) {
        after = after * shape[next];
        run.push_back(next++);
      } else if (i < axes.size() && are_neighbours(axes[i - 1], axes[i])) {
        before = before * input.source.shape()[axes[i++]];
      } else {
        return {};
      }
    }
  }
  // Dimensions of extent one go first, as a batch does, so that the last stays one that can be vectorised.
  Permutation order = identity_permutation(shape.size());
  std::erase_if(order, [&](size_t axis) { return !shape[axis].is_integer(1); });
  for (const auto& [start, run] : runs) {
    std::ranges::copy_if(run, std::back_inserter(order),
                         [&](size_t axis) { return !shape[axis].is_integer(1); });
  }
  if (order.size() != shape.size()) return {};
  return transpose(rewriter.builder, reshape(rewriter.builder, input.source, permute(shape, order)),
                   inverse(order));
}

/// Whether the value is a matrix product's result, or would be computed in that product's epilogue.
bool follows_product(const Rewriter& rewriter, Value value) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps; ++step) {
    const Node* node = rewriter.builder.producer(value);
    if (node == nullptr || !(node->as<Elementwise>() || node->as<Reshape>()))
      return node && node->as<MatMul>();
    value = node->inputs[node->inputs[0]->is_constant ? node->inputs.size() - 1 : 0];
  }
  return false;
}

/// A norm along any axis, in plain reductions. They vectorise across the last axis, so nothing is transposed.
Value normalize_along(Builder& builder, const Normalize& norm, const Value& input, size_t axis) {
  const auto mean = [&](const Value& value) {
    return reduce(builder, value, Reduce::Kind::Mean, {axis}, true);
  };
  // Each use gets a subtraction of its own, to fuse with: that costs less than storing the difference.
  const auto of_centred = [&](std::string label, std::vector<Value> inputs, const ElementFunction& function) {
    return map(builder, std::move(label), std::move(inputs), [&](std::vector<Expr> x) {
      x[0] = x[0] - x[1];
      return function(x);
    });
  };
  const Value centre = norm.is_centred ? mean(input) : scalar(input.dtype(), 0);
  const Value variance =
      mean(of_centred("square", {input, centre}, [](const auto& x) { return x[0] * x[0]; }));
  const Value factor = map(builder, "factor", {variance}, [&](const std::vector<Expr>& x) {
    return 1 / tir::apply(tir::Op::Sqrt, {x[0] + tir::like(x[0], norm.epsilon)});
  });
  return of_centred(norm.name(), {input, centre, factor}, [](const auto& x) { return x[0] * x[2]; });
}

/// The same for a softmax.
Value softmax_along(Builder& builder, const Value& input, size_t axis) {
  const Value weights =
      map(builder, "weight", {input, reduce(builder, input, Reduce::Kind::Max, {axis}, true)},
          [](const auto& x) { return tir::apply(tir::Op::Exp, {x[0] - x[1]}); });
  const Value factor = map(builder, "factor", {reduce(builder, weights, Reduce::Kind::Sum, {axis}, true)},
                           [](const auto& x) { return 1 / x[0]; });
  return map(builder, "softmax", {weights, factor}, [](const auto& x) { return x[0] * x[1]; });
}

/// An image that arrives with its channels first is pooled as it lies: each plane is an image of one channel.
Value pool_planes(Rewriter& rewriter, const Node& node) {
  const std::optional<Transposed> input = as_transposed(rewriter, node.inputs[0]);
  const size_t rank = node.outputs[0].rank();
  if (!input || input->permutation != channels_last(rank)) return {};
  const Shape& from = input->source.shape();
  const Shape to = permute(node.outputs[0].shape(), inverse(input->permutation));
  if (tir::ample_estimate(to.back()) < 2 * kLongRow || node.as<Pool>()->window.back().stride > 2) return {};
  const Shape planes = joined(joined({from[0] * from[1]}, {from.begin() + 2, from.end()}), {1});
  const Value pooled = rewriter.builder.add(node.op, {reshape(rewriter.builder, input->source, planes)})[0];
  return transpose(rewriter.builder, reshape(rewriter.builder, pooled, to), input->permutation);
}

Value sink_transpose(Rewriter& rewriter, const Node& node) {
  if (const auto* outer = node.as<Transpose>()) {
    return as_transposed(rewriter, node.inputs[0]) ? transposed(rewriter, node.inputs[0], outer->permutation)
                                                   : Value();
  }
  if (node.as<Reshape>()) {
    if (const auto input = as_transposed(rewriter, node.inputs[0]))
      return reshape_first(rewriter, *input, node.outputs[0].shape());
    // A transpose that only moves dimensions of extent one is a reshape, and those cancel in the same way.
    return reshape(rewriter.builder, node.inputs[0], node.outputs[0].shape());
  }
  if (const auto* lookup = node.as<Gather>(); lookup && node.inputs[1].rank() == 1) {
    const std::optional<Transposed> table = as_transposed(rewriter, node.inputs[0]);
    if (!table) return {};
    const Gather moved(table->permutation[lookup->axis], lookup->source);
    return transpose(rewriter.builder, rewriter.builder.emit(moved, {table->source, node.inputs[1]}),
                     table->permutation);
  }
  if (const auto* repeat = node.as<RepeatBlocks>()) {
    const std::optional<Transposed> input = as_transposed(rewriter, node.inputs[0]);
    if (!input) return {};
    const RepeatBlocks moved(input->permutation[repeat->axis], repeat->block, repeat->extent);
    return transpose(rewriter.builder, rewriter.builder.emit(moved, {input->source}), input->permutation);
  }
  if (node.as<Pool>()) return pool_planes(rewriter, node);
  // A cache is far larger than its new tokens, and keeps the layout that it comes in.
  if (extends_cache(node)) return {};
  const size_t rank = node.outputs[0].rank();
  std::optional<Transposed> leading;
  for (const Value& input : node.inputs) {
    // An operand that is broadcast is too small to decide the layout.
    const bool is_whole =
        input.rank() == rank && (!node.as<Elementwise>() || input.shape() == node.outputs[0].shape());
    // A product writes rows. Following another operand would make its epilogue scatter.
    if (is_whole && follows_product(rewriter, input)) return {};
    if (!leading && is_whole) leading = as_transposed(rewriter, input);
  }
  const auto op = leading ? before_transpose(node, leading->permutation) : nullptr;
  if (!op && leading && node.as<Normalize>() && node.outputs[0].dtype() == DType::F32) {
    const Value result = normalize_along(rewriter.builder, *node.as<Normalize>(), leading->source,
                                         leading->permutation.back());
    return transpose(rewriter.builder, result, leading->permutation);
  }
  if (!op && leading && node.as<Softmax>() && !node.as<Softmax>()->is_log &&
      node.outputs[0].dtype() == DType::F32 &&
      tir::ample_estimate(leading->source.shape().back()) >= kLongRow) {
    return transpose(rewriter.builder,
                     softmax_along(rewriter.builder, leading->source, leading->permutation.back()),
                     leading->permutation);
  }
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
