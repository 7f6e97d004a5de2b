#pragma once

// The outer loops of a kernel on a CPU. The last algorithm's result is cut into tiles, and each other
// algorithm computes, within a tile, just what the tile needs of it.

#include "plan/algorithm.h"

namespace ingot::plan {

/// The extents of a tile along some axes, in the order of the loops over the tiles. It is whole along the
/// others.
using Tile = std::vector<std::pair<Var, Expr>>;
/// A tile that takes one point of each of these axes.
Tile one_of_each(const std::vector<Var>& axes);

/// How several algorithms share their tiles.
struct SharedTiles {
  /// The best first. There are none if nothing would be computed twice, so that any tile will do.
  std::vector<Tile> choices;
  /// The bytes of weights that a column of a tile reads, in all the products that it takes one for one.
  int64_t column_bytes = 0;
};

/// `algorithms` are those of the stages, each before its reader. Gives nothing unless they can share tiles
/// that fit the cache, and what they would compute twice costs less than the trips through memory that they
/// would save.
std::optional<SharedTiles> share_tiles(const std::vector<Algorithm>& algorithms,
                                       const std::vector<Stage>& stages, const Target& target);

/// What an algorithm's schedule asks for its outer loops.
class Tiling {
 public:
  /// For a result that has its loops to itself.
  Tiling(Planner& planner, StageRef result) : planner_(planner), result_(std::move(result)) {}
  /// For the last of the algorithms.
  Tiling(Planner& planner, const std::vector<Algorithm>& algorithms, const SharedTiles& shared);

  /// Returns the loops over tiles. The result's axes are then those of one tile, which is `wanted` unless the
  /// tiles are shared.
  Loops cut(const Tile& wanted);
  /// Ends the schedule: has the other algorithms compute their parts, and makes tasks of the tiles. A small
  /// task may also be an iteration of `inner`, the outermost loops within a tile. `work` is that of one such.
  void share_out(const Loops& inner, double work);

  /// Whether the loops over tiles are another algorithm's.
  bool is_guest() const { return is_guest_; }
  /// Whether the result is computed for another algorithm's tiles, which need more of it than their share.
  bool overlaps() const { return is_guest_ && !shared_->choices.empty(); }
  /// Those of `SharedTiles`, or else `own`.
  int64_t column_bytes(int64_t own) const {
    return shared_ != nullptr ? std::max(shared_->column_bytes, own) : own;
  }

 private:
  Planner& planner_;
  StageRef result_;
  const SharedTiles* shared_ = nullptr;
  std::span<const Algorithm> producers_;
  bool is_guest_ = false;
  Loops tiles_;
};

}  // namespace ingot::plan
