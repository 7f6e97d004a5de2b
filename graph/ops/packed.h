#pragma once

// Products and convolutions in the forms that run fast on a CPU. `select_algorithms` puts these in place of
// MatMul and Conv. Their right operand is cut into panels of a few columns, each contiguous in memory, so
// that the inner loop reads it straight through. Packing is an ordinary operator, and folds if the operand is
// constant.

#include "graph/ops/window.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {

/// What a product does with its elements, where they are not plain numbers.
struct Arithmetic {
  /// The term that an element of each operand adds to the sum.
  Expr (*multiply)(const Expr& left, const Expr& right) = [](const Expr& left, const Expr& right) {
    return widen(left) * widen(right);
  };
  /// A scalar to pad a convolution's input with, or null for zero.
  Value padding;
};

/// From [batch..., depth..., columns] to [batch..., panels, depth..., panel]. The last panel is filled up
/// with zeros.
Buffer pack_panels(Definition& definition, const Buffer& matrix, size_t batch_rank, int64_t panel);
Value pack_panels(Builder& builder, const Value& matrix, size_t batch_rank, int64_t panel);

/// Makes the stage `sum[batch..., row, column]` of a product. `left` is given the batch and row indices, and
/// those within `depth`; `right` is given the batch indices, the panel, and the indices within the panel.
Buffer panel_product(
    Definition& definition, const Shape& shape, const Shape& depth, int64_t panel,
    const std::function<Expr(const Indices& row, const Indices& k)>& left,
    const std::function<Expr(const Indices& batch, const Expr& panel, const Indices& within)>& right,
    const Arithmetic& arithmetic = {});
/// The same for `left[batch..., row, k]` and what `pack_panels` gave.
Buffer panel_product(Definition& definition, const Buffer& left, const Buffer& packed, const Expr& columns,
                     const Arithmetic& arithmetic = {});

/// These take the operands of MatMul and Conv.
Value packed_matmul(Builder& builder, const Value& left, const Value& right, const tir::Target& target,
                    tir::Knobs& knobs, const Arithmetic& arithmetic = {});
/// An `expansion` is a pointwise convolution that takes longer to write its result out than to compute it. It
/// is computed strip by strip inside a depthwise convolution that follows.
Value packed_conv(Builder& builder, const Conv& conv, const Value& input, const Value& weight,
                  const tir::Target& target, tir::Knobs& knobs, bool is_expansion,
                  const Arithmetic& arithmetic = {});
/// The register tile that it takes by default.
tir::RegisterTile packed_conv_tile(const Conv& conv, const Value& input, const Value& weight,
                                   const tir::Target& target);
/// For one output channel to each input channel. It vectorises across channels, and needs no panels.
Value depthwise_conv(Builder& builder, const Window& window, const Value& input, const Value& weight);

}  // namespace ingot::graph
