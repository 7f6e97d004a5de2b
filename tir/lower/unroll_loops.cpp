#include <algorithm>

#include "tir/ir/limits.h"
#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {

Function unroll_loops(const Function& function) {
  double written = 0;
  const auto unroll = [&](const Stmt& statement) {
    const auto* loop = statement.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Unrolled || !loop->extent.is_integer()) return statement;
    written += (static_cast<double>(std::max<int64_t>(loop->extent.integer(), 1)) - 1) *
               static_cast<double>(std::max<int64_t>(count_nodes(loop->body), 1));
    if (written > kLargestProgram) {
      throw Error(
          "unrolling loop \"{}\" would write out more than {} operations: split it, and unroll a part",
          loop->var.name(), kLargestProgram);
    }
    std::vector<Stmt> copies;
    for (int64_t i = 0; i < loop->extent.integer(); ++i)
      copies.push_back(substitute(loop->body, {{loop->var, i}}));
    return sequence(copies);
  };
  return with_body(function, rewrite(function.body, unroll));
}

}  // namespace ingot::tir
