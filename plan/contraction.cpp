#include "plan/contraction.h"

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"

namespace ingot::plan {
namespace {

Shape extents_of(const std::vector<Axis>& axes) {
  Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.extent);
  return shape;
}

/// Finds the factors of a term, and returns it with variables in their place. A dot product may take two
/// steps.
Expr take_factors(const Expr& term, Contraction& found) {
  if (!term.is(Op::Mul) && !is_dot_product(term.op())) return {};
  if (is_dot_product(term.op()) && !term.operand(1)->touches_data) {
    const Expr inner = take_factors(term.operand(0), found);
    return inner ? with_operands(term, {inner, term.operand(1)}) : Expr();
  }
  const auto unwidened = [](const Expr& factor) { return factor.is(Op::Cast) ? factor.operand(0) : factor; };
  found.left = unwidened(term.operand(0));
  found.right = unwidened(term.operand(1));
  if (term.is(Op::Mul) && uses(found.left, found.n.var)) std::swap(found.left, found.right);
  found.left_in_term = Var("left", term.dtype());
  found.right_in_term = Var("right", term.dtype());
  return with_operands(term, {found.left_in_term, found.right_in_term});
}

}  // namespace

Shape Contraction::shape() const {
  return joined(extents_of(batch), {simplify(product(extents_of(m))), n.extent});
}

Shape Contraction::depth() const { return extents_of(k); }

Substitution Contraction::point(const Indices& at, const Indices& within_depth) const {
  Substitution values{{n.var, at.back()}};
  const auto assign = [&](const std::vector<Axis>& axes, const Indices& indices) {
    for (size_t i = 0; i < indices.size(); ++i) values[axes[i].var] = indices[i];
  };
  assign(batch, batch_of(at));
  assign(m, unflatten_index(rows_of(at), extents_of(m)));
  assign(k, within_depth);
  return values;
}

Expr Contraction::multiply(const Expr& left_factor, const Expr& right_factor) const {
  return substitute(term, {{left_in_term, cast(term.dtype(), left_factor)},
                           {right_in_term, cast(term.dtype(), right_factor)}});
}

Expr Contraction::left_load() const {
  const Expr& load = left.is(Op::IfElse) ? left.operand(1) : left;
  return load.is(Op::Load) && !load.operands().empty() ? load : Expr();
}

std::optional<Contraction> as_contraction(const Block& block) {
  std::vector<Axis> spatial = axes_of(block, AxisKind::Spatial);
  const auto is_empty = [](const Axis& axis) { return axis.extent.is_integer(0); };
  if (!block.init || spatial.empty() || std::ranges::any_of(block.axes, is_empty)) return std::nullopt;

  Contraction found{.n = spatial.back()};
  spatial.pop_back();
  Substitution units;
  for (const Axis& axis : axes_of(block, AxisKind::Reduce)) {
    const bool is_last_chance = found.k.empty() && axis.var == block.axes.back().var;
    if (axis.extent.is_integer(1) && !is_last_chance) {
      units[axis.var] = 0;
    } else {
      found.k.push_back(axis);
    }
  }
  const Stmt body = substitute(block.body, units);
  const std::optional<Update> update = as_guarded_update(body);
  if (!update || update->op != Op::Add || !(found.term = take_factors(update->term, found)))
    return std::nullopt;

  if (const Expr condition = as_assignment(body)->condition) {
    if (std::ranges::any_of(found.k, [&](const Axis& axis) { return uses(condition, axis.var); })) {
      found.left = if_else(condition, found.left, like(found.left, 0));
    } else {
      found.guard = condition;
    }
  }
  if (uses(found.left, found.n.var) || !uses(found.right, found.n.var)) return std::nullopt;
  for (const Axis& axis : spatial) (uses(found.right, axis.var) ? found.batch : found.m).push_back(axis);
  return found;
}

Contraction contraction_of(const Shape& shape, const Expr& depth,
                           const std::function<Guarded(const Indices&, const Indices&)>& term) {
  Definition scratch({});
  scratch.reduce("sum", shape, Reducer::Sum, {depth}, term);
  return as_contraction(to_block(scratch.latest())).value();
}

}  // namespace ingot::plan
