#pragma once

#include <optional>
#include <vector>

#include "tir/schedule/analysis/space.h"

namespace ingot::tir {

/// The values `min`, `min + 1`, ..., `min + extent - 1`.
struct Span {
  Expr min;
  Expr extent;
};

/// A span that holds the index in `dimension` of all the uses, during one iteration of the loop that ends
/// `scope`, which they all lie in. It may be too wide. The extent is a constant wherever a constant will do.
std::optional<Span> touched_span(const std::vector<Use>& uses, size_t dimension, const Path& scope);

/// The conditions on the loops of `scope` under which all of the uses lie.
std::vector<Expr> shared_conditions(const std::vector<Use>& uses, const Path& scope);

/// The points of a block's spatial axes that get their final value in one iteration of a loop: exactly those
/// that lie in the spans, and satisfy the conditions.
struct Tile {
  /// One for each spatial axis.
  std::vector<Span> spans;
  /// In terms of the axes and of the loops outside.
  std::vector<Expr> conditions;
};

/// The tile that the block at `path` finishes within `scope`. Throws a Refusal if there is no such thing.
Tile finished_tile(const Path& path, const Path& scope);

}  // namespace ingot::tir
