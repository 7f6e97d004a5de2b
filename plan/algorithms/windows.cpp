// Depthwise convolutions and pools. Their channels are independent, so vectors run across those, and no
// operand needs panels.

#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/cpu/cpu_rules.h"

namespace ingot::plan {
namespace {

/// For stages over [images, rows..., position, channel]. On a GPU the rules take them.
Algorithm sliding_window(const Draft& draft, const StageRef& result, const StageRef& reduction) {
  Algorithm algorithm{"window", result};
  if (draft.target.gpu) return algorithm;
  algorithm.schedule = [=](Planner& planner, Tiling& tiling) {
    schedule_window(planner, tiling, result, reduction);
  };
  if (result.batch().size() > 1) algorithm.tileable = {.sum = reduction, .strip_axis = result.batch().back()};
  return algorithm;
}

}  // namespace

std::optional<Algorithm> depthwise(Draft& draft) {
  if (!draft.contraction) return std::nullopt;
  const Contraction& given = *draft.contraction;
  const bool has_border = given.left.is(Op::IfElse);
  const Expr load = has_border ? given.left.operand(1) : given.left;
  if (!given.columns().is_integer(1) || given.batch.size() != 1 || given.m.empty() || given.guard ||
      !load.is(Op::Load) || simplify(load.operands().back()) != given.batch.front().var ||
      (has_border && given.left.operand(2) != like(load, 0)))
    return std::nullopt;

  const Axis& channel = given.batch.front();
  const StageRef weights =
      draft.copy("weights", joined(given.depth(), {channel.extent}),
                 [&](const Indices& at) { return given.right_at({at.back()}, batch_of(at, 1), 0); });
  Shape shape;
  for (const Axis& axis : given.m) shape.push_back(axis.extent);
  shape.push_back(channel.extent);
  const auto point = [&](const Indices& at, const Indices& cell = {}) {
    Substitution values = given.point({at.back(), 0, 0}, cell);
    for (size_t i = 0; i < given.m.size(); ++i) values[given.m[i].var] = at[i];
    return values;
  };
  const StageRef sum =
      draft.reduce("sum", shape, Reducer::Sum, given.depth(), [&](const Indices& at, const Indices& cell) {
        const Substitution values = point(at, cell);
        return Guarded(given.multiply(substitute(load, values), weights(joined(cell, {at.back()}))),
                       has_border ? substitute(given.left.operand(0), values) : Expr());
      });
  Algorithm algorithm = sliding_window(draft, draft.finish(shape, point, sum), sum);
  algorithm.kernel_name = "depthwise";
  return algorithm;
}

std::optional<Algorithm> pool(Draft& draft) {
  if (!draft.node.as<graph::Pool>()) return std::nullopt;
  const Shape& shape = draft.plain.outputs().front()->shape;
  if (!shape.back().is_integer() || shape.back().integer() < draft.target.lanes(DType::F32) ||
      simplify(product(shape)).is_integer(0))
    return std::nullopt;
  draft.definition = draft.plain;
  return sliding_window(draft, draft.latest(), StageRef(to_block(draft.plain.stages().front())));
}

}  // namespace ingot::plan
