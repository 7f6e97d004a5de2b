#pragma once

#include "graph/ops/attention.h"
#include "plan/algorithm.h"

namespace ingot::plan {

struct KeyTiles {
  Expr count;
  /// In each. The last may reach past the real keys.
  Expr keys;
};

/// The fewest tiles of at most this many keys, all as long as each other.
KeyTiles equal_key_tiles(Draft& draft, const graph::Attention::Elements& of, int64_t most_keys);

/// The stages of attention. Those of a tile are over [heads..., tile, query], and for most a key or a column.
struct OnlineSoftmax {
  struct Options {
    KeyTiles tiles;
    /// If not zero, each run of this many queries skips the tiles in which all its keys are masked.
    int64_t queries_that_skip = 0;
    /// Whether `weights` and `part` are stages, or else are computed where they are read.
    bool stores_parts = true;
    /// Defines a product, first that of queries and keys and then that of weights and values, and returns its
    /// sums.
    std::function<StageRef(const Contraction&)> multiply;
  };

  OnlineSoftmax(Draft& draft, const graph::Attention::Elements& of, const Options& options);

  StageRef scores;
  StageRef peak;
  StageRef weights;
  StageRef total;
  /// The values, summed by the weights.
  StageRef part;
  /// Over [heads..., query, column], with the tiles reduced. Null where there is one stored part.
  StageRef combined;
  StageRef result;
};

}  // namespace ingot::plan
