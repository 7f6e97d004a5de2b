#pragma once

#include <optional>
#include <set>

#include "tir/rules/block_facts.h"
#include "tir/rules/knobs.h"
#include "tir/schedule/schedule.h"
#include "tir/target.h"

namespace ingot::tir {

using Loops = std::vector<LoopRef>;

/// A schedule in the making, with the questions and steps that all rules share.
///
/// Every rule works the same way. It tiles the loops of a root block, and moves the blocks that feed the root
/// under those loops, so that what they compute stays in registers or in cache.
class Planner : public Schedule {
 public:
  Planner(const Function& function, const Target& target, Knobs& knobs)
      : Schedule(function), target_(&target), knobs_(&knobs) {}

  const Target& target() const { return *target_; }
  Knobs& knobs() const { return *knobs_; }

  /// The innermost loops around a block, one for each axis. Valid until those are split or fused.
  Loops own_loops(const BlockRef& block) const;
  Expr extent(const LoopRef& loop) const { return get(loop).extent; }
  /// The block with this role, in the sense of `hint::kRole`. Throws ScheduleError if there is none.
  BlockRef with_role(const std::string& role) const;
  /// How many elements of the block fit in a vector.
  int64_t lanes(const BlockRef& block) const;

  /// Moves a producer under a loop, where no other rule will take it for a root.
  void attach(const BlockRef& block, const LoopRef& loop);
  bool is_attached(const BlockRef& block) const { return attached_.contains(block.name); }
  /// Notes that a rule has scheduled a block where it stands.
  void mark_done(const BlockRef& block) { attached_.insert(block.name); }

  /// Fuses loops, of which there may be just one.
  LoopRef join(const Loops& loops);
  /// Splits off a vector's worth of a loop and vectorises that. Returns the loop over the vectors.
  LoopRef vectorize_by(const LoopRef& loop, int64_t lanes, Tail tail);
  void unroll_all(const Loops& loops);

 private:
  const Target* target_;
  Knobs* knobs_;
  std::set<std::string> attached_;
};

/// The reduction whose finished elements the block takes one for one.
std::optional<BlockRef> reduction_under(const Planner& planner, const BlockRef& block);
/// The same where a hint has promised one. Throws ScheduleError if there is none.
BlockRef sum_under(const Planner& planner, const BlockRef& block);

}  // namespace ingot::tir
