#pragma once

#include <optional>
#include <set>

#include "plan/block_facts.h"
#include "tir/schedule/schedule.h"

namespace ingot::plan {

using Loops = std::vector<LoopRef>;

/// The handle by which an algorithm reads one of its stages, and later schedules it. A stage is known by its
/// axes, which stay its own through fusion and every primitive.
struct StageRef {
  StageRef() = default;
  explicit StageRef(const Block& block);

  explicit operator bool() const { return bool{buffer}; }
  Expr operator()(Indices indices) const { return buffer(std::move(indices)); }

  /// For a stage over [batch..., m, n].
  std::vector<Var> batch() const { return {spatial.begin(), spatial.end() - 2}; }
  const Var& m() const { return spatial[spatial.size() - 2]; }
  const Var& n() const { return spatial.back(); }

  Buffer buffer;
  std::vector<Var> spatial;
  std::vector<Var> reduced;
};

/// A schedule in the making, with the questions and steps that all algorithms and rules share.
///
/// They all work the same way. They tile the loops of a root block, and move the blocks that feed the root
/// under those loops, so that what they compute stays in registers or in cache.
class Planner : public Schedule {
 public:
  Planner(const Function& function, const Target& target, Knobs& knobs);

  const Target& target() const { return *target_; }
  Knobs& knobs() const { return *knobs_; }

  /// False for a stage that has been computed ahead, since it reads only constants.
  bool has(const StageRef& stage) const { return stage && places_.contains(stage.spatial.front()); }
  BlockRef block(const StageRef& stage) const { return places_.at(stage.spatial.front()).block; }
  /// The loop that walks an axis, within the tile that it has been cut to. Valid until it is split or fused.
  LoopRef loop(const Var& axis) const { return places_.at(axis).loop; }
  Loops loops_of(const std::vector<Var>& axes) const;
  /// The position of an axis in its block.
  size_t position(const Var& axis) const { return places_.at(axis).position; }
  /// The innermost loops around a block, one for each axis. Valid until those are split or fused.
  Loops own_loops(const BlockRef& block) const;
  Expr extent(const LoopRef& loop) const { return get(loop).extent; }
  Expr extent(const Var& axis) const { return get(places_.at(axis).block).axes[position(axis)].extent; }
  /// How many elements of the block fit in a vector.
  int64_t lanes(const BlockRef& block) const;
  int64_t lanes(const StageRef& stage) const { return lanes(block(stage)); }

  /// Moves a producer under a loop, where no rule will take it for a root. With a scope, its result lies
  /// there.
  void attach(const BlockRef& block, const LoopRef& loop, const std::string& scope = "");
  void attach(const StageRef& stage, const LoopRef& loop, const std::string& scope = "") {
    attach(block(stage), loop, scope);
  }
  /// The same for a consumer of what the loop computes.
  void attach_after(const StageRef& stage, const LoopRef& loop);
  /// Notes that a block has been scheduled where it stands.
  void mark_done(const BlockRef& block) { done_.insert(block.name); }
  bool is_done(const BlockRef& block) const { return done_.contains(block.name); }

  /// Splits the loop of an axis, which goes on in the inner one. Returns the loop over the tiles.
  LoopRef cut(const Var& axis, const Expr& tile, Tail tail = Tail::Guard);
  void pad(const Var& axis, int64_t multiple) { pad_axis(places_.at(axis).block, position(axis), multiple); }
  /// Fuses loops, of which there may be just one.
  LoopRef join(const Loops& loops);
  /// Splits off a vector's worth of a loop and vectorises that. Returns the loop over the vectors.
  LoopRef vectorize_by(const LoopRef& loop, int64_t lanes, Tail tail = Tail::Guard);
  /// Leaves out a loop over a whole symbolic extent, which is known to be shorter than a tile.
  void unroll_all(const Loops& loops);

 private:
  struct Place {
    BlockRef block;
    size_t position;
    LoopRef loop;
  };

  void note_axes(const BlockRef& block);

  const Target* target_;
  Knobs* knobs_;
  std::set<std::string> done_;
  std::unordered_map<Var, Place> places_;
};

/// One list of loops after another.
inline Loops operator+(Loops outer, const Loops& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

/// The reduction whose finished elements the block takes one for one.
std::optional<BlockRef> reduction_under(const Planner& planner, const BlockRef& block);

}  // namespace ingot::plan
