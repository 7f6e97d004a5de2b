#include "plan/planner.h"

#include <algorithm>
#include <bit>

namespace ingot::plan {

StageRef::StageRef(const Block& block) : buffer(output_of(block)) {
  for (const Axis& axis : block.axes)
    (axis.kind == AxisKind::Spatial ? spatial : reduced).push_back(axis.var);
}

Planner::Planner(const Function& function, const Target& target, Knobs& knobs)
    : Schedule(function), target_(&target), knobs_(&knobs) {
  visit(this->function().body, [&](const Stmt& statement) {
    const auto* block = statement.as<Block>();
    for (size_t i = 0; block != nullptr && i < block->axes.size(); ++i)
      places_[block->axes[i].var] = {{block->name}, i, {block->axes[i].binding->name}};
  });
}

void Planner::note_axes(const BlockRef& block) {
  const std::vector<Axis> axes = get(block).axes;
  const Loops own = own_loops(block);
  for (size_t i = 0; i < axes.size(); ++i) places_[axes[i].var] = {block, i, own[i]};
}

Loops Planner::loops_of(const std::vector<Var>& axes) const {
  Loops found;
  for (const Var& axis : axes) found.push_back(loop(axis));
  return found;
}

Loops Planner::own_loops(const BlockRef& block) const {
  const Loops all = loops(block);
  return {all.end() - std::ssize(get(block).axes), all.end()};
}

int64_t Planner::lanes(const BlockRef& block) const {
  // Narrow types are mostly widened to compute on, and 64-bit indices are no reason for shorter vectors.
  const Buffer output = output_of(get(block));
  return target_->lanes(runtime::size_of(output->dtype) == 8 ? output->dtype : DType::F32);
}

void Planner::attach(const BlockRef& block, const LoopRef& loop, const std::string& scope) {
  if (!scope.empty()) set_scope(block, scope);
  compute_at(block, loop);
  mark_done(block);
  note_axes(block);
}

void Planner::attach_after(const StageRef& stage, const LoopRef& loop) {
  reverse_compute_at(block(stage), loop);
  mark_done(block(stage));
  note_axes(block(stage));
}

LoopRef Planner::cut(const Var& axis, const Expr& tile, Tail tail) {
  const auto [tiles, within] = split(loop(axis), tile, tail);
  places_.at(axis).loop = within;
  return tiles;
}

LoopRef Planner::join(const Loops& loops) { return loops.size() == 1 ? loops[0] : fuse(loops); }

LoopRef Planner::vectorize_by(const LoopRef& loop, int64_t lanes, Tail tail) {
  if (const Expr length = extent(loop); length.is_integer()) {
    lanes = std::min(lanes, static_cast<int64_t>(std::bit_ceil<uint64_t>(length.integer())));
  }
  const auto [vectors, lane] = split(loop, lanes, tail);
  vectorize(lane);
  return vectors;
}

void Planner::unroll_all(const Loops& loops) {
  for (const LoopRef& loop : loops) {
    if (extent(loop).is_integer()) unroll(loop);
  }
}

std::optional<BlockRef> reduction_under(const Planner& planner, const BlockRef& block) {
  const Block consumer = planner.get(block);
  if (spatial_rank(consumer) != consumer.axes.size()) return std::nullopt;
  for (const BlockRef& candidate : planner.producers(block)) {
    const Block producer = planner.get(candidate);
    if (producer.init && !planner.is_done(candidate) && spatial_rank(producer) == consumer.axes.size() &&
        planner.consumers(candidate).size() == 1 &&
        reads_at_own_axes(consumer, output_of(producer), consumer.axes.size())) {
      return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace ingot::plan
