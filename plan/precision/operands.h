#pragma once

// The operands of a product, rounded and laid out for a dot product instruction.

#include "plan/layout/panels.h"
#include "plan/precision/rounding.h"

namespace ingot::plan {

/// How a product's depth is cut into parts, each with its own scales. A point of it is [cell of a window...,
/// block, element], where the block is left out if there is only one.
struct RoundedDepth {
  /// The extents of the axes that tell parts apart, and of those within one, in words of this many elements.
  Shape parts() const;
  Shape within(int64_t elements_in_word) const;
  Shape shape() const { return joined(parts(), within(1)); }
  /// The contraction's own indices at a point. The last may lie past its end.
  Indices unblocked(Indices point) const;

  Shape cells;
  int64_t blocks = 1;
  /// A whole number of words.
  Expr block;
  /// How many of the cells' axes lie within a part. Then there is only one block.
  size_t inner_cells = 0;
};

using Rounder = std::function<Rounding(const Lines&)>;
/// Changes an element, given its channel, before it is rounded.
using Adjustment = std::function<Expr(const Expr& element, const Expr& channel)>;

/// The left operand, as codes in the order of its elements. A matrix is rounded row by row. Windows overlap,
/// so an image is rounded pixel by pixel, or a row of pixels at a time if parts reach over several cells.
class RoundedLeft {
 public:
  RoundedLeft(Draft& draft, const Contraction& contraction, const RoundedDepth& depth, DType dtype,
              const Rounder& round, const Adjustment& adjust = nullptr);

  /// `at` is within the contraction's shape, and the last index of `point` counts words.
  Expr word(const Indices& at, const Indices& point) const;
  /// The indices of the line that a part of the depth lies in.
  Indices line(const Indices& at, const Indices& part) const;
  /// Adds a stage over the lines, with the sum of each one's codes times its scale.
  StageRef add_totals(Draft& draft);

  /// Rounds rows in the iterations of `rows` that use them, or else all in a phase of their own.
  void schedule(Planner& planner, const std::optional<LoopRef>& rows) const;

  Rounding rounding;

 private:
  Indices place(const Indices& at, const Indices& point) const;

  Contraction contraction_;
  RoundedDepth depth_;
  DType dtype_;
  /// For an image: where a window reads it, by the contraction's axes.
  Indices pixel_;
  size_t line_rank_ = 0;
  /// The number of axes that tell rows or pixels apart, or else that of the lines.
  size_t row_rank_ = 0;
  StageRef codes_;
};

/// The right operand in panels, rounded column by column.
class RoundedRight {
 public:
  RoundedRight(Draft& draft, const Contraction& contraction, const RoundedDepth& depth, int64_t panel,
               const Rounder& round, const Adjustment& adjust = nullptr);

  /// Stores the codes, as words of several or else as they are.
  Panels store_words(Draft& draft, DType dtype);
  Panels store_bytes(Draft& draft);
  /// The scale of each part of each column.
  Panels scales() const { return like_values(rounding_.scale); }
  /// Adds a stage of `term(value, rounded value, channel)`, summed over each part or over the whole depth.
  using Term = std::function<Expr(const Expr& value, const Expr& rounded, const Expr& channel)>;
  Panels sum_parts(Draft& draft, const std::string& name, const Term& term);
  Panels sum_whole(Draft& draft, const std::string& name, const Term& term);

  /// Unless it is constant, rounds it in a phase of its own.
  void schedule(Planner& planner) const;

 private:
  Panels like_values(const StageRef& stage) const { return {stage, values_.width, values_.batch_rank}; }
  Expr channel(const Indices& batch, const Indices& point) const;
  Panels sum(Draft& draft, const std::string& name, size_t kept_axes, const Term& term);

  Contraction contraction_;
  RoundedDepth depth_;
  Panels values_;
  Rounding rounding_;
};

}  // namespace ingot::plan
