// Depthwise convolutions and pools. Their channels are independent, so vectors run across those, and no
// operand needs panels.

#include "plan/algorithms/windows.h"

#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/cpu/cpu_rules.h"

namespace ingot::plan {
namespace {

constexpr int64_t kFewChannels = 3;

/// For stages over [images, rows..., position, channel]. On a GPU the rules take them.
Algorithm sliding_window(const Draft& draft, const StageRef& result, const StageRef& reduction) {
  Algorithm algorithm{"window", result};
  if (draft.target.gpu) return algorithm;
  algorithm.schedule = [=](Planner& planner, Tiling& tiling) {
    schedule_window(planner, tiling, result, reduction);
  };
  if (result.batch().size() > 1 && ample_estimate(result.buffer->shape.back()) > kFewChannels)
    algorithm.tileable = {.sum = reduction, .strip_axis = result.batch().back()};
  return algorithm;
}

}  // namespace

graph::Permutation order_for_vectors(const Draft& draft, const Shape& shape) {
  const bool are_few = !draft.target.gpu && shape.size() > 2 && ample_estimate(shape.back()) <= kFewChannels;
  return are_few ? graph::inverse(graph::channels_last(shape.size()))
                 : graph::identity_permutation(shape.size());
}

Substitution point_of_pool(const Draft& draft, const graph::Permutation& order, const Indices& at,
                           const Indices& cell) {
  const Indices all = joined(graph::permute(at, graph::inverse(order)), cell);
  Substitution values;
  for (size_t i = 0; i < all.size(); ++i) values[draft.plain.stages().front().axes[i].var] = all[i];
  return values;
}

std::optional<Algorithm> depthwise(Draft& draft) {
  if (!draft.contraction) return std::nullopt;
  const Contraction& given = *draft.contraction;
  const bool has_border = given.left.is(Op::IfElse);
  const Expr load = has_border ? given.left.operand(1) : given.left;
  if (!given.columns().is_integer(1) || given.batch.size() > 1 || given.m.empty() || given.guard ||
      !load.is(Op::Load) || (has_border && given.left.operand(2) != like(load, 0)))
    return std::nullopt;
  const bool has_one_channel = given.batch.empty() && !draft.target.gpu && draft.node.as<graph::Conv>() &&
                               load.buffer()->shape.back().is_integer(1);
  if (!has_one_channel &&
      (given.batch.empty() || simplify(load.operands().back()) != given.batch.front().var))
    return std::nullopt;
  const Axis& channel = has_one_channel ? given.n : given.batch.front();
  const auto group_of = [&](const Indices& at) { return Indices(given.batch.size(), at.back()); };
  const StageRef weights =
      draft.copy("weights", joined(given.depth(), {channel.extent}),
                 [&](const Indices& at) { return given.right_at(group_of(at), batch_of(at, 1), 0); });
  Shape shape;
  for (const Axis& axis : given.m) shape.push_back(axis.extent);
  shape.push_back(channel.extent);
  const auto point = [&](const Indices& at, const Indices& cell = {}) {
    Substitution values = given.point(joined(group_of(at), {0, 0}), cell);
    for (size_t i = 0; i < given.m.size(); ++i) values[given.m[i].var] = at[i];
    return values;
  };
  const graph::Permutation order = order_for_vectors(draft, shape);
  const auto in_image = [&](const Indices& at) { return graph::permute(at, graph::inverse(order)); };
  const StageRef sum = draft.reduce(
      "sum", graph::permute(shape, order), Reducer::Sum, given.depth(),
      [&](const Indices& at, const Indices& cell) {
        const Substitution values = point(in_image(at), cell);
        return Guarded(given.multiply(substitute(load, values), weights(joined(cell, {in_image(at).back()}))),
                       has_border ? substitute(given.left.operand(0), values) : Expr());
      });
  const StageRef result =
      draft.finish(graph::permute(shape, order), [&](const Indices& at) { return point(in_image(at)); }, sum);
  Algorithm algorithm = sliding_window(draft, result, sum);
  algorithm.kernel_name = "depthwise";
  return algorithm;
}

std::optional<Algorithm> pool(Draft& draft) {
  if (!draft.node.as<graph::Pool>()) return std::nullopt;
  const Shape& shape = draft.plain.outputs().front()->shape;
  if (simplify(product(shape)).is_integer(0)) return std::nullopt;
  const Stage& own = draft.plain.stages().front();
  const graph::Permutation order = order_for_vectors(draft, shape);
  const auto point = [&](const Indices& at, const Indices& cell = {}) {
    return point_of_pool(draft, order, at, cell);
  };
  const Shape domain = graph::permute(shape, order);
  const StageRef total = draft.reduce(
      "total", domain, *own.reducer, graph::kernel_shape(draft.node.as<graph::Pool>()->window),
      [&](const Indices& at, const Indices& cell) {
        return Guarded(substitute(own.value, point(at, cell)), substitute(own.condition, point(at, cell)));
      });
  return sliding_window(draft, draft.finish(domain, point, total), total);
}

}  // namespace ingot::plan
