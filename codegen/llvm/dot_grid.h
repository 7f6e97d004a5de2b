#pragma once

// Arm's matrix instructions multiply two rows by two columns, two words deep. A product's inner loop is
// written for one row and one word at a time, and is regrouped for them as it is emitted.

#include <optional>

#include "tir/ir/stmt.h"
#include "tir/target/instructions.h"

namespace ingot::codegen {

/// A loop that adds to each vector of a tile's sums the dot products of its row's words and its columns'
/// words.
struct DotGrid {
  /// The words that one iteration takes, in order. There is an even number.
  using Words = std::vector<tir::Expr>;

  tir::MatrixInstruction instruction;
  tir::For loop;
  /// Of scalars, for an even number of rows.
  std::vector<Words> rows;
  /// Of vectors.
  std::vector<Words> columns;
  /// The load of each vector of sums, by row and then by column.
  std::vector<std::vector<tir::Expr>> sums;
  /// Prefetches, and the sums of a row that is left over.
  std::vector<tir::Stmt> rest;
};

/// Gives nothing unless that is all the loop does, and the target has such an instruction.
std::optional<DotGrid> find_dot_grid(const tir::For& loop, const tir::Target& target);

}  // namespace ingot::codegen
