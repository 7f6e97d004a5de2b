#pragma once

// On a CPU, a product's right operand is cut into panels of a few columns, each contiguous in memory, so that
// the inner loop reads it straight through.

#include "plan/algorithm.h"

namespace ingot::plan {

/// A stage over [batch..., panel, depth..., column in the panel]. The last panel is filled up with zeros.
/// For weights that several CPUs share, each strip of a panel is stored as if it were one.
struct Panels {
  using Element = std::function<Expr(const Indices& batch, const Indices& k, const Expr& column)>;

  Expr operator()(const Indices& batch, const Indices& k, const Expr& column) const;
  /// The columns that lie side by side.
  int64_t strip() const;
  Shape depth() const;

  StageRef stage;
  int64_t width = 0;
  size_t batch_rank = 0;
};

/// Packs a matrix of shape [batch..., depth..., columns].
Panels pack(Draft& draft, const std::string& name, const Shape& batch, const Shape& depth,
            const Expr& columns, int64_t width, const Panels::Element& element);
/// The same for constants, which may lie in strips.
Panels pack_weights(Draft& draft, const std::string& name, const Shape& batch, const Shape& depth,
                    const Expr& columns, int64_t width, const Panels::Element& element);
/// Either of those for a contraction's right operand.
Panels pack_right(Draft& draft, const Contraction& contraction, int64_t width);

/// Unless the panels have been packed at compile time, does so in a phase of its own, or in each iteration of
/// `tile`.
void schedule_packing(Planner& planner, const Panels& panels,
                      const std::optional<LoopRef>& tile = std::nullopt);

/// The buffer that a left operand reads, together with any border of constants around it.
struct Bordered {
  Shape shape;
  /// Widened.
  Draft::Element element;
  /// Where the operand reads that, in terms of the contraction's axes.
  Indices indices;
};

/// Gives nothing unless the operand is a load, or one that is a constant outside its buffer.
std::optional<Bordered> with_border(Draft& draft, const Contraction& contraction);

/// The contraction with a left operand that is plain to read. One that is zero outside its buffer, as a
/// convolution's is, comes from a copy with that border, and 16-bit floats come from a widened copy.
Contraction with_left_packed(Draft& draft, Contraction contraction);

}  // namespace ingot::plan
