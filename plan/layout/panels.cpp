#include "plan/layout/panels.h"

#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "plan/cpu/register_tile.h"
#include "tir/arith/interval.h"

namespace ingot::plan {
namespace {

/// The dimensions whose bounds the condition tests, if that is all it does.
std::optional<std::set<size_t>> dimensions_tested(const Expr& condition, const Expr& load) {
  std::set<size_t> dimensions;
  const std::vector<Expr> tests = conjuncts(condition);
  size_t found = 0;
  for (size_t i = 0; i < load.operands().size(); ++i) {
    const auto count = std::ranges::count(tests, load.operand(i) >= 0) +
                       std::ranges::count(tests, load.operand(i) < load.buffer()->shape[i]);
    if (count > 0) dimensions.insert(i);
    found += count;
  }
  return found == tests.size() ? std::optional(dimensions) : std::nullopt;
}

/// An image's few channels would make short inner loops, and it arrives channels-first. So they go outermost.
bool move_channels_out(Contraction& contraction, const Expr& load) {
  constexpr int64_t kFewChannels = 4;
  std::vector<Axis>& k = contraction.k;
  const bool are_few = k.size() > 1 && k.back().extent.is_integer() &&
                       k.back().extent.integer() <= kFewChannels && load.operands().back() == k.back().var;
  if (are_few) std::rotate(k.begin(), k.end() - 1, k.end());
  return are_few;
}

Panels pack_in_strips(Draft& draft, const std::string& name, const Shape& batch, const Shape& depth,
                      const Expr& columns, int64_t width, int64_t strip, const Panels::Element& element) {
  const Expr panels = ceil_div(columns, width);
  const Shape shape = joined(joined(batch, {strip == width ? panels : simplify(panels * (width / strip))}),
                             joined(depth, {strip}));
  const StageRef stage = draft.copy(name, shape, [&](const Indices& at) {
    const auto panel = at.begin() + std::ssize(batch);
    const Expr column = *panel * strip + at.back();
    const Expr value = element({at.begin(), panel}, {panel + 1, at.end() - 1}, column);
    return if_else(column < columns, value, like(value, 0));
  });
  return {stage, width, batch.size()};
}

}  // namespace

int64_t Panels::strip() const { return stage.buffer->shape.back().integer(); }

Shape Panels::depth() const {
  const Shape& shape = stage.buffer->shape;
  return {shape.begin() + static_cast<ptrdiff_t>(batch_rank) + 1, shape.end() - 1};
}

Expr Panels::operator()(const Indices& batch, const Indices& k, const Expr& column) const {
  return stage(joined(joined(batch, {floor_div(column, strip())}), joined(k, {floor_mod(column, strip())})));
}

Panels pack(Draft& draft, const std::string& name, const Shape& batch, const Shape& depth,
            const Expr& columns, int64_t width, const Panels::Element& element) {
  return pack_in_strips(draft, name, batch, depth, columns, width, width, element);
}

Panels pack_weights(Draft& draft, const std::string& name, const Shape& batch, const Shape& depth,
                    const Expr& columns, int64_t width, const Panels::Element& element) {
  const bool is_shared = has_strips(draft.target, columns) && width % kStripColumns == 0;
  return pack_in_strips(draft, name, batch, depth, columns, width, is_shared ? kStripColumns : width,
                        element);
}

Panels pack_right(Draft& draft, const Contraction& contraction, int64_t width) {
  return (draft.is_constant(contraction.right) ? pack_weights : pack)(
      draft, "packed", batch_of(contraction.shape()), contraction.depth(), contraction.columns(), width,
      std::bind_front(&Contraction::right_at, &contraction));
}

void schedule_packing(Planner& planner, const Panels& panels, const std::optional<LoopRef>& tile) {
  if (!planner.has(panels.stage)) return;
  const BlockRef block = planner.block(panels.stage);
  if (tile) planner.attach(block, *tile);
  planner.mark_done(block);
  const std::vector<Var>& axes = panels.stage.spatial;
  planner.unroll(planner.vectorize_by(planner.loop(panels.stage.n()), planner.lanes(block)));
  // Whole panels get loops with no guards.
  const LoopRef step = planner.loop(panels.stage.m());
  planner.annotate(step, kPeelAnnotation, "true");
  planner.annotate(step, hint::kUnswitch, "true");
  if (tile) return;
  const auto depth = axes.begin() + static_cast<ptrdiff_t>(panels.batch_rank) + 1;
  auto work = static_cast<double>(panels.width) / 2;
  for (auto axis = depth; axis + 1 != axes.end(); ++axis)
    work *= static_cast<double>(ample_estimate(planner.extent(*axis)));
  Loops tasks = planner.loops_of({axes.begin(), depth});
  // Going down the whole of one panel would take a few bytes from each page of a large matrix.
  constexpr int64_t kRowsAtOnce = 32;
  const Expr rows = planner.extent(step);
  if (depth + 2 == axes.end() && ample_estimate(rows) > 2 * kRowsAtOnce &&
      ample_estimate(planner.extent(tasks.back())) > 4) {
    const auto [blocks, within] = planner.split(step, kRowsAtOnce);
    planner.annotate(within, hint::kUnswitch, "true");
    planner.reorder({blocks, tasks.back()});
    tasks.insert(tasks.end() - 1, blocks);
    work = static_cast<double>(panels.width * kRowsAtOnce) / 2;
  }
  parallelize(planner, tasks, work);
}

std::optional<Bordered> with_border(Draft& draft, const Contraction& contraction) {
  const Expr left = contraction.left;
  const bool has_border = left.is(Op::IfElse);
  const Expr load = contraction.left_load();
  if (!load) return std::nullopt;
  const std::optional<std::set<size_t>> padded =
      has_border ? dimensions_tested(left.operand(0), load) : std::set<size_t>();
  if (!padded || (has_border && !variables_of(left.operand(2)).empty())) return std::nullopt;
  std::vector<Sweep> sweeps;
  for (const std::vector<Axis>* axes : {&contraction.batch, &contraction.m, &contraction.k}) {
    for (const Axis& axis : *axes) sweeps.push_back({axis.var, axis.extent});
  }
  const Buffer& source = load.buffer();
  Bordered result{.shape = source->shape, .indices = load.operands()};
  Indices origin(source.rank(), 0);
  for (const size_t i : *padded) {
    const std::optional<Interval> reach = interval_of(load.operand(i), sweeps, Analyzer());
    if (!reach) return std::nullopt;
    origin[i] = reach->min;
    result.shape[i] = draft.definition.size(maximum(reach->max - reach->min + 1, 0));
    result.indices[i] = result.indices[i] - origin[i];
  }
  result.element = [=, padded = *padded](Indices at) {
    std::vector<Expr> inside;
    for (const size_t i : padded) {
      at[i] = at[i] + origin[i];
      inside.push_back((at[i] >= 0) & (at[i] < source->shape[i]));
    }
    return widen(has_border ? if_else(all_of(inside), source(at), left.operand(2)) : source(at));
  };
  return result;
}

Contraction with_left_packed(Draft& draft, Contraction contraction) {
  const Expr load = contraction.left_load();
  if (!load) return contraction;
  const size_t rank = load.operands().size();
  const graph::Permutation layout = move_channels_out(contraction, load)
                                        ? graph::inverse(graph::channels_last(rank))
                                        : graph::identity_permutation(rank);
  if (contraction.left == load && !draft.loads_short_floats(load)) return contraction;
  const std::optional<Bordered> source = with_border(draft, contraction);
  if (!source) return contraction;
  const StageRef copy = draft.copy("padded", graph::permute(source->shape, layout), [&](const Indices& at) {
    return source->element(graph::permute(at, graph::inverse(layout)));
  });
  contraction.left = copy(graph::permute(source->indices, layout));
  return contraction;
}

}  // namespace ingot::plan
