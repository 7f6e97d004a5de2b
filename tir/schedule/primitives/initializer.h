#pragma once

#include <string>

#include "tir/schedule/analysis/path.h"
#include "tir/schedule/names.h"

namespace ingot::tir {

struct SeparatedReduction {
  /// The initialiser as a block, in copies of the spatial loops.
  Stmt init;
  /// The loop, with a block that has no initialiser.
  Stmt updates;
  std::string init_name;
};

/// Takes the initialiser of the block at `path` out of the loop that ends `loop`, to run ahead of it.
/// Throws a Refusal if that would change the result. The caller sees to reduction loops further out.
SeparatedReduction separate_initializer(const Function& function, const Path& path, const Path& loop,
                                        Names& names);

}  // namespace ingot::tir
