#pragma once

#include <optional>
#include <string>

#include "tir/ir/stmt.h"

namespace ingot::tir {

class Lexer;

/// A tile of computation, and a way to carry it out. `Schedule::tensorize` trusts that the two agree.
///
/// The three functions' parameters and sizes correspond by name, and an implementation may leave some out.
/// An implementation is TIR, or a single call to a C function. It learns the strides of a parameter by
/// declaring them as sizes, as in `x: i8[rows, columns] strides [x_row, 1]`.
struct Intrinsic {
  std::string name;
  /// One perfect nest around one block. Loop extents that are sizes take the extents of the matched loops.
  /// A parameter with a scope other than "global" matches only buffers in that scope.
  Function description;
  /// Does what the block's body does, for the whole nest.
  Function update;
  /// Does what the block's initialiser does, for the whole nest.
  std::optional<Function> initializer;
};

/// Throws Error if the parts of an intrinsic do not fit together.
void verify(const Intrinsic& intrinsic);

/// `intrinsic NAME { computes func ... init func ... update func ... }`
std::string to_string(const Intrinsic& intrinsic);
Intrinsic parse_intrinsic(Lexer& lexer);

/// The loops of a perfect nest, outermost first, and what they hold.
struct PerfectNest {
  explicit PerfectNest(Stmt statement);

  std::vector<For> loops;
  Stmt inside;
};

}  // namespace ingot::tir
