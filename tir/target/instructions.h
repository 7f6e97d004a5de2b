#pragma once

// The instructions that multiply and sum several numbers at once. A row decides both how the operands of a
// product are encoded and what the code generator emits for it.

#include <string_view>
#include <vector>

#include "tir/ir/expr.h"
#include "tir/target/target.h"

namespace ingot::tir {

/// How a warp holds an operand of `mma`, whose lines (rows on the left, columns on the right) run along the
/// depth. It is cut into matrices of 8 lines by 16 bytes. Each is one register, in which thread 4g + t has
/// word t of line g.
struct Fragment {
  static constexpr int kLines = 8;

  int registers() const { return line_groups * pieces; }
  /// Where the matrix of a register lies, across the lines and along them.
  Expr line_group_of(const Expr& index) const { return floor_mod(index, line_groups); }
  Expr piece_of(const Expr& index) const { return floor_div(index, line_groups); }

  int line_groups;
  int pieces;
};

/// One instruction adds the product of [rows, depth] and [depth, columns] to as many sums.
struct MatrixInstruction {
  /// Whether an operand is held as 32-bit words, each with the `depth` neighbours that one sum takes.
  bool takes_words() const { return is_dot_product(op); }
  /// Whether each lane has a sum to itself, and so computes `op` just as a program states it.
  bool is_lanewise() const { return takes_words() && rows == 1; }
  /// For tensor cores.
  Fragment left_fragment() const { return fragment(rows, left); }
  Fragment right_fragment() const { return fragment(columns, right); }
  Fragment fragment(int lines, DType dtype) const;

  /// What the target must have: LLVM's name of a CPU's feature, or the oldest GPU, as in "sm_80".
  std::string_view feature;
  DType left;
  DType right;
  int rows;
  int columns;
  int depth;
  /// The operation that it computes. ReduceAdd stands for the sum of a vector of products.
  Op op;
  /// The name of LLVM's intrinsic, or for a GPU perhaps the text of the instruction.
  std::string_view intrinsic;
  /// Whether it also takes the sums so far.
  bool accumulates = true;
  /// How long it takes, with any instructions that it needs beside it, if a multiply-add of as many lanes
  /// takes 1.
  double time = 1;
  /// If not zero, it is exact only for right operands up to this magnitude.
  int largest_right = 0;
};

/// Those that the target has, the best first.
std::vector<MatrixInstruction> instructions_of(const Target& target);
std::vector<MatrixInstruction> instructions_of(const Gpu& gpu);
/// That of any GPU.
std::optional<MatrixInstruction> find_mma(DType left, DType right, int64_t depth);

}  // namespace ingot::tir
