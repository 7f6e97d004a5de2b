#include "tir/schedule/analysis/intrinsic_match.h"

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/error.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// A nest with its block's axes replaced by their bindings.
struct FlatNest {
  std::vector<Sweep> loops;
  std::vector<bool> reduces;
  Stmt body;

  void drop_loop(size_t position) {
    body = substitute(body, {{loops[position].var, 0}});
    loops.erase(loops.begin() + static_cast<ptrdiff_t>(position));
    reduces.erase(reduces.begin() + static_cast<ptrdiff_t>(position));
  }
};

FlatNest flattened(const PerfectNest& nest, Stmt Block::* part) {
  const Block& block = *nest.inside.as<Block>();
  FlatNest flat;
  Substitution bindings;
  for (const Axis& axis : block.axes) bindings[axis.var] = axis.binding;
  flat.body = substitute(block.*part, bindings);
  for (const For& loop : nest.loops) {
    const bool reduces = drives(loop, block, AxisKind::Reduce);
    if (reduces && part == &Block::init) continue;
    flat.loops.push_back({loop.var, loop.extent});
    flat.reduces.push_back(reduces);
  }
  return flat;
}

std::string one_line(const Stmt& statement) {
  const std::string text = to_string(statement);
  return text.substr(0, text.find('\n'));
}

class Matcher {
 public:
  Matcher(const Stmt& nest, const Function& description, Stmt Block::* part, const Analyzer& analyzer)
      : block_(PerfectNest(nest).inside),
        analyzer_(analyzer),
        ours_(flattened(PerfectNest(nest), &Block::body)),
        theirs_(flattened(PerfectNest(description.body), part)) {}

  IntrinsicMatch match() {
    for (size_t i = 0; i < ours_.loops.size() && ours_.loops.size() > theirs_.loops.size();) {
      const Var variable = ours_.loops[i].var;
      if (!ours_.loops[i].extent.is_integer(1)) {
        ++i;
        continue;
      }
      dropped_[variable] = 0;
      ours_.drop_loop(i);
    }
    if (ours_.loops.size() != theirs_.loops.size())
      differ("the number of loops", loops_text(ours_), loops_text(theirs_));
    for (const Expr& guard : conjuncts(block_.as<Block>()->predicate)) absorb(substitute(guard, dropped_));
    match_loops();
    match_statements(ours_.body, theirs_.body);
    return result_;
  }

 private:
  [[noreturn]] void differ(std::string_view what, const std::string& ours, const std::string& theirs) const {
    throw Refusal{block_,
                  fmt::format("the program and the intrinsic differ in {}\n  program:   {}\n  intrinsic: {}",
                              what, ours, theirs),
                  "split and reorder until the nest reads like the description, or correct one of the two"};
  }

  /// Shortens the one loop that a guard `start + loop < limit` cuts off.
  void absorb(const Expr& guard) {
    for (Sweep& loop : ours_.loops) {
      if (!guard.is(Op::Less) || !uses(guard, loop.var)) continue;
      const Expr room = Polynomial(guard.operand(1) - guard.operand(0) + loop.var).to_expr();
      if (uses_any(room, ours_.loops)) break;
      loop.extent = analyzer_.simplify(maximum(minimum(loop.extent, room), 0));
      return;
    }
    if (!analyzer_.can_prove(guard)) differ("a guard", to_string(guard), "none");
  }

  static std::string loop_text(const FlatNest& nest, size_t i) {
    return fmt::format("{}{} in {}", nest.reduces[i] ? "reduce " : "", nest.loops[i].var.name(),
                       to_string(nest.loops[i].extent));
  }

  static std::string loops_text(const FlatNest& nest) {
    std::string text;
    for (size_t i = 0; i < nest.loops.size(); ++i) text += (i == 0 ? "for " : ", ") + loop_text(nest, i);
    return text;
  }

  void match_loops() {
    for (size_t i = 0; i < ours_.loops.size(); ++i) {
      const Expr& size = theirs_.loops[i].extent;
      if (ours_.reduces[i] != theirs_.reduces[i])
        differ(fmt::format("the kind of loop {}", i + 1), loop_text(ours_, i), loop_text(theirs_, i));
      meanings_[theirs_.loops[i].var] = ours_.loops[i].var;
      if (size.is(Op::Variable) && !uses_any(ours_.loops[i].extent, ours_.loops) &&
          meanings_.emplace(size, ours_.loops[i].extent).second)
        result_.sizes[size->name] = ours_.loops[i].extent;
    }
    for (size_t i = 0; i < ours_.loops.size(); ++i) {
      if (!analyzer_.can_prove_equal(ours_.loops[i].extent, substitute(theirs_.loops[i].extent, meanings_)))
        differ(fmt::format("the extent of loop {}", i + 1), loop_text(ours_, i), loop_text(theirs_, i));
    }
    for (const Sweep& loop : ours_.loops) analyzer_.bind(loop.var, loop.extent);
  }

  void match_statements(const Stmt& ours, const Stmt& theirs) {
    const std::optional<Assignment> left = as_assignment(ours);
    const std::optional<Assignment> right = as_assignment(theirs);
    if (!left || !right || bool(left->condition) != bool(right->condition))
      differ("the form of the body", one_line(ours), one_line(theirs));
    if (left->condition) match_exprs(left->condition, right->condition);
    match_exprs(left->store.buffer(left->store.indices), right->store.buffer(right->store.indices));
    match_exprs(left->store.value, right->store.value);
    const auto is_result = [&](const auto& entry) { return entry.second.buffer == left->store.buffer; };
    if (std::ranges::count_if(result_.windows, is_result) > 1)
      differ("what they read of the result", one_line(ours), one_line(theirs));
  }

  void match_exprs(const Expr& ours, const Expr& theirs) {
    if (ours.is(Op::Load) && theirs.is(Op::Load)) return match_elements(ours, theirs);
    if (ours.dtype() != theirs.dtype()) differ("a dtype", typed_text(ours), typed_text(theirs));
    if (!ours->touches_data && !theirs->touches_data) {
      const Expr meaning = substitute(theirs, meanings_);
      if (ours == meaning || (ours.dtype() == DType::I64 && analyzer_.can_prove_equal(ours, meaning))) return;
    }
    // A conversion on one side only means that the buffers differ in dtype.
    if (ours.is(Op::Cast) && ours.operand(0).is(Op::Load) && theirs.is(Op::Load))
      match_elements(ours.operand(0), theirs);
    if (theirs.is(Op::Cast) && theirs.operand(0).is(Op::Load) && ours.is(Op::Load))
      match_elements(ours, theirs.operand(0));
    if (ours.op() != theirs.op() || ours.operands().empty() || ours->integer != theirs->integer)
      differ("an expression", to_string(ours), to_string(theirs));
    for (size_t i = 0; i < ours.operands().size(); ++i) match_exprs(ours.operand(i), theirs.operand(i));
  }

  void match_elements(const Expr& ours, const Expr& theirs) {
    const Buffer& buffer = ours.buffer();
    const Buffer& parameter = theirs.buffer();
    if (buffer->dtype != parameter->dtype) differ("a dtype", typed_text(ours), typed_text(theirs));
    if (parameter->scope != "global" && parameter->scope != buffer->scope)
      differ("a scope", buffer->name + " in " + buffer->scope, parameter->name + " in " + parameter->scope);
    if (buffer.rank() < parameter.rank()) differ("a rank", to_string(ours), to_string(theirs));

    Window window{buffer};
    const size_t leading = buffer.rank() - parameter.rank();
    for (size_t i = 0; i < buffer.rank(); ++i) {
      const Expr offset = i < leading ? 0 : substitute(theirs.operand(i - leading), meanings_);
      Expr origin = tidy(ours.operand(i) - offset, analyzer_);
      if (uses_any(origin, ours_.loops)) origin = analyzer_.simplify(origin);
      if (origin->touches_data || uses_any(origin, ours_.loops)) {
        differ(fmt::format("index {} of {}, with the intrinsic's loops named as the program's", i + 1,
                           buffer->name),
               to_string(ours), to_string(substitute(theirs, meanings_)));
      }
      window.origin.push_back(origin);
    }
    const Window& first = result_.windows.emplace(parameter->name, window).first->second;
    if (first.buffer != buffer || first.origin != window.origin)
      differ(fmt::format("what {} stands for, which was {}", parameter->name,
                         to_string(first.buffer(first.origin))),
             to_string(ours), to_string(theirs));
  }

  static std::string typed_text(const Expr& expr) {
    return fmt::format("{} is {}", to_string(expr), runtime::name_of(expr.dtype()));
  }

  Stmt block_;
  Analyzer analyzer_;
  FlatNest ours_;
  FlatNest theirs_;
  /// The loops of extent one that the intrinsic has no use for.
  Substitution dropped_;
  /// The description's loops and sizes, in the program's terms.
  Substitution meanings_;
  IntrinsicMatch result_;
};

}  // namespace

IntrinsicMatch match_update(const Stmt& nest, const Function& description, const Analyzer& analyzer) {
  return Matcher(nest, description, &Block::body, analyzer).match();
}

IntrinsicMatch match_initializer(const Stmt& nest, const Function& description, const Analyzer& analyzer) {
  return Matcher(nest, description, &Block::init, analyzer).match();
}

}  // namespace ingot::tir
