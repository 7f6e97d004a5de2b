#pragma once

// A product of floats with less precision: both operands are rounded to small integers or to bf16, a dot
// product instruction multiplies those, and the scales are applied to each part of the sum.

#include "plan/cpu/product.h"
#include "plan/precision/operands.h"
#include "tir/target/instructions.h"

namespace ingot::plan {

/// The instruction that gives a CPU's products this precision, if it has one that is faster than floats.
std::optional<MatrixInstruction> instruction_for(Precision precision, const Target& target);

/// Whether the target has a way to compute the contraction in this precision.
bool can_round(Draft& draft, const Contraction& contraction, Precision precision);
/// The best tile for one product of the batch, with its cycles, those of the rounding included.
RegisterTile rounded_cost(const Draft& draft, const Contraction& contraction, Precision precision);

/// The first precision of the node's leeway that applies. `float_cycles` is asked what the contraction would
/// take in floats, if that matters.
Precision choose_precision(Draft& draft, const Contraction& contraction,
                           const std::function<double()>& float_cycles);

class RoundedProduct {
 public:
  RoundedProduct(Draft& draft, const Contraction& contraction, Precision precision, int64_t panel);

  /// An element of the result.
  Expr operator()(const Indices& at) const;
  /// Those of `RoundedLeft` and `RoundedRight`.
  void schedule_operands(Planner& planner, const std::optional<LoopRef>& rows) const;

  PanelProduct product;
  /// What the inner loop reads of the right operand.
  Panels panels;

 private:
  void in_shorts(Draft& draft, const MatrixInstruction& instruction);
  void in_bfloats(Draft& draft, const MatrixInstruction& instruction);
  void in_bytes(Draft& draft, const MatrixInstruction& instruction);
  void with_byte_weights(Draft& draft);
  void multiply_words(Draft& draft, const MatrixInstruction& instruction);

  Contraction contraction_;
  RoundedDepth depth_;
  int64_t panel_;
  std::optional<RoundedLeft> left_;
  std::optional<RoundedRight> right_;
  /// Null, or what is added to each column.
  Panels bias_;
};

/// Adds the stage `total` to a product whose sums are over [part..., `shape`]. `term` scales the sum of one
/// part.
void total_parts(Draft& draft, PanelProduct& product, const Shape& shape, const Shape& parts,
                 const std::function<Guarded(const Expr& sum, const Indices& at, const Indices& part)>& term);

}  // namespace ingot::plan
