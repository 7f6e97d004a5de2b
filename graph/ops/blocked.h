#pragma once

// Weights that are quantized in blocks: runs of neighbours that share a scale and a zero point.

#include <optional>

#include "graph/ir/builder.h"

namespace ingot::graph {

/// Repeats each element `block` times along an axis, up to `extent`. It lines a block's parameters up with
/// its data, and enlarges an image by a whole factor.
struct RepeatBlocks final : Operator {
  RepeatBlocks(size_t axis, int64_t block, Expr extent)
      : axis(axis), block(block), extent(std::move(extent)) {}
  std::string name() const override { return "repeat"; }
  void define(Definition& definition) const override;

  size_t axis;
  int64_t block;
  Expr extent;
};

/// How the rows of a matrix are held. An element is `(code - zero point) * scale`. Codes are unsigned, and
/// lie in 32-bit words, the lowest bits first. Rows are filled up to whole blocks.
struct BlockFormat {
  int64_t codes_in_word() const { return 32 / bits; }
  int64_t words_in_block() const { return block / codes_in_word(); }

  /// The f32 element at a position in its row, from the word and the parameters for that position.
  Expr element(const Expr& position, const Expr& word, const Expr& scale, const Expr& zero_point) const;

  int bits = 0;
  /// A whole number of words.
  int64_t block = 0;
  /// Set where all blocks have the same.
  std::optional<int64_t> zero_point;
};

struct BlockedMatrix {
  BlockFormat format;
  int64_t row_length = 0;
  /// The words, the scales, and unless the format has one the u8 zero points. Each has the matrix's rows.
  std::vector<Value> parts;
};

/// If the value is a constant matrix that is dequantized from 2, 4 or 8 bits in blocks along `axis`, or with
/// no change of parameters along it: its rows along that axis, packed.
std::optional<BlockedMatrix> as_blocked(Builder& builder, const Value& matrix, size_t axis);

/// `left[..., depth]` times a constant matrix that stays as narrow as the model has it. The other inputs are
/// the parts of a BlockedMatrix whose rows are the product's columns; or with no format, [depth, columns] of
/// 16-bit floats.
struct NarrowMatMul final : Operator {
  std::string name() const override { return "matmul"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  std::optional<BlockFormat> format;
  /// As for MatMul.
  bool may_round_left = false;
};

/// The elements of `matrix`, whose parts may have any dimensions before the last.
Value widen_rows(Builder& builder, const BlockedMatrix& matrix, DType dtype);

}  // namespace ingot::graph
