#pragma once

#include <vector>

#include "tir/schedule/analysis/path.h"

namespace ingot::tir {

/// A buffer through which iterations of a loop nest may affect each other.
struct Dependence {
  Buffer buffer;
  /// The loops on which two iterations that touch the same element may differ.
  std::vector<Var> loops;
  /// The block, if the buffer is only the running value of one reduction.
  Stmt reduction;

  bool is_carried_by(const For& loop) const;
  bool is_reduction_along(const For& loop) const;
};

/// The dependences within one run of the loop that ends `path`. A temporary whose accesses all lie inside the
/// loop has none, since no value flows through it between iterations.
std::vector<Dependence> dependences_within(const Function& function, const Path& path);

/// On a block: its instances touch nothing that another one writes, even where that cannot be proved.
inline constexpr const char* kIndependentAnnotation = "independent";

/// Throws a Refusal unless the loop that ends `path` may run as its kind says.
void check_loop_kind(const Function& function, const Path& path);
/// The same for every loop of `after` whose contents differ from `before`.
void check_changed_loops(const Function& before, const Function& after);

}  // namespace ingot::tir
