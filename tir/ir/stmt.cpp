#include "tir/ir/stmt.h"

namespace ingot::tir {

Stmt sequence(const std::vector<Stmt>& statements) {
  std::vector<Stmt> flat;
  for (const Stmt& statement : statements) {
    for (Stmt& part : statements_of(statement)) flat.push_back(std::move(part));
  }
  if (flat.size() > 1) return Sequence{std::move(flat)};
  return flat.empty() ? Stmt() : flat.front();
}

std::vector<Stmt> statements_of(const Stmt& statement) {
  if (const auto* list = statement.as<Sequence>()) return list->statements;
  return statement ? std::vector{statement} : std::vector<Stmt>{};
}

Stmt loop_nest(Block block) {
  for (Axis& axis : block.axes) axis.binding = Var(axis.var.name());
  const std::vector<Axis> axes = block.axes;
  Stmt nest = std::move(block);
  for (size_t i = axes.size(); i-- > 0;) nest = For{Var::from(axes[i].binding), axes[i].extent, nest};
  return nest;
}

}  // namespace ingot::tir
