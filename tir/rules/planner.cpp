#include "tir/rules/planner.h"

#include <algorithm>
#include <bit>

#include "tir/ir/hints.h"

namespace ingot::tir {
namespace {

/// A program may have been edited since its hints were written. A plainer rule then takes over.
[[noreturn]] void refuse_hints(const Planner& planner, const std::string& reason) {
  throw ScheduleError("a rule", Refusal{.reason = reason, .way_out = "remove the program's hints"},
                      planner.function());
}

}  // namespace

Loops Planner::own_loops(const BlockRef& block) const {
  const Loops all = loops(block);
  return {all.end() - std::ssize(get(block).axes), all.end()};
}

BlockRef Planner::with_role(const std::string& role) const {
  for (const BlockRef& block : blocks()) {
    if (get(block).annotations[hint::kRole] == role) return block;
  }
  refuse_hints(*this, "no block has the role " + role);
}

int64_t Planner::lanes(const BlockRef& block) const {
  // Narrow types are mostly widened to compute on, and 64-bit indices are no reason for shorter vectors.
  const Buffer output = output_of(get(block));
  return target_->lanes(runtime::size_of(output->dtype) == 8 ? output->dtype : DType::F32);
}

void Planner::attach(const BlockRef& block, const LoopRef& loop) {
  compute_at(block, loop);
  mark_done(block);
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
  for (const LoopRef& loop : loops) unroll(loop);
}

std::optional<BlockRef> reduction_under(const Planner& planner, const BlockRef& block) {
  const Block consumer = planner.get(block);
  if (spatial_rank(consumer) != consumer.axes.size()) return std::nullopt;
  for (const BlockRef& candidate : planner.producers(block)) {
    const Block producer = planner.get(candidate);
    if (producer.init && spatial_rank(producer) == consumer.axes.size() &&
        planner.consumers(candidate).size() == 1 &&
        reads_at_own_axes(consumer, output_of(producer), consumer.axes.size())) {
      return candidate;
    }
  }
  return std::nullopt;
}

BlockRef sum_under(const Planner& planner, const BlockRef& block) {
  if (const std::optional<BlockRef> sum = reduction_under(planner, block)) return *sum;
  refuse_hints(planner, block.name + " takes no reduction one for one");
}

}  // namespace ingot::tir
