#pragma once

// A forest as tables in which every kind of split, and a leaf too, is the same step:
//
//   link = nodes[at + kLink]
//   at = (link >> column_bits) + ((keys[link's column] & nodes[at + kMask]) > nodes[at + kThreshold])
//
// `keys` holds one row as unsigned integers, in three kinds of column:
// - Column 0 is zero. A leaf reads it and links to itself, so a walk stays there, and the word of its
//   threshold is free to hold its vote.
// - An ordered column keeps the order of a feature, with NaN either below or above all numbers.
// - A category column has one bit for each of some values of a feature, and one for NaN.
//
// Siblings are interleaved word by word, so that the comparison is added to the link as it is.

#include "graph/ops/trees.h"

namespace ingot::plan {

using graph::Forest;
using tir::Expr;

struct TreeTables {
  /// Where a node's words lie. Only a forest with category columns has masks.
  static constexpr int64_t kThreshold = 0;
  static constexpr int64_t kLink = 2;
  static constexpr int64_t kMask = 4;
  /// The bits of a category column. The last is that of NaN.
  static constexpr int kCategoryBits = 32;
  /// Walks that take their steps together. A step waits for two loads in turn, and with many more walks
  /// than this their positions would not stay in registers.
  static constexpr int64_t kLanes = 8;
  /// The steps that the unfinished walks take between two counts of them.
  static constexpr int kStepsInRound = 2;

  /// What a leaf holds.
  enum class Leaves : uint8_t {
    Weight,  ///< The bits of its one weight, which is for its tree's one target.
    Row,     ///< The position of its row of `leaf_rows`, which has a weight for every target.
    List,    ///< Its position in the forest, whose votes are too scattered for rows.
  };

  int64_t pair_words() const { return category_features.empty() ? kMask : kMask + 2; }

  /// Of u32 or u64, as the keys are. The roots come first, padded with leaves to a multiple of kLanes.
  Tensor nodes;
  int column_bits = 0;

  /// Ordered columns come in groups of this many neighbouring features, which are encoded as one vector. The
  /// first group is only there for column 0.
  int64_t group_columns = 1;
  /// For each ordered column.
  std::vector<int32_t> ordered_features;
  std::vector<int32_t> missing_is_above;
  /// For each category column. They follow the ordered ones.
  std::vector<int32_t> category_features;
  /// kCategoryBits for each, with NaN where a bit has no value.
  std::vector<double> categories;

  /// For each tree: the steps that all its walks take, and the most rounds that one can need after those.
  std::vector<int32_t> steps;
  std::vector<int32_t> rounds;
  /// The most steps of each kLanes trees.
  std::vector<int32_t> group_steps;

  Leaves leaves = Leaves::List;
  /// For Leaves::Weight.
  std::vector<int32_t> tree_targets;
  /// For Leaves::Row.
  std::vector<double> leaf_rows;
  /// The targets, padded to whole vectors for Leaves::Row.
  int64_t width = 0;
};

/// For features of f32 or f64, of which a vector holds `lanes`. Time and memory are linear in the forest.
TreeTables make_tree_tables(const Forest& forest, DType dtype, int64_t lanes);

/// The key of a number that is not NaN, in an unsigned integer of its own size. Both zeros have the same.
Expr ordered_key(const Expr& number);

}  // namespace ingot::plan
