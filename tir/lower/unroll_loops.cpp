#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {

Function unroll_loops(const Function& function) {
  const auto unroll = [](const Stmt& statement) {
    const auto* loop = statement.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Unrolled || !loop->extent.is_integer()) return statement;
    std::vector<Stmt> copies;
    for (int64_t i = 0; i < loop->extent.integer(); ++i)
      copies.push_back(substitute(loop->body, {{loop->var, i}}));
    return sequence(copies);
  };
  return with_body(function, rewrite(function.body, unroll));
}

}  // namespace ingot::tir
