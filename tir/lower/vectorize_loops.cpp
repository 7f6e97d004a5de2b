#include <algorithm>
#include <map>
#include <unordered_set>

#include "tir/arith/prover.h"
#include "tir/ir/traverse.h"
#include "tir/ir/update.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// Buffers whose elements it does no harm to touch in a lane that is off, provided they are within bounds.
struct HarmlessBuffers {
  /// No other thread sees these, so they may be read and written back.
  std::unordered_set<Buffer> owned;
  /// Nothing writes these.
  std::unordered_set<Buffer> constant;
};

/// Rewrites the body of one loop so that it does all iterations at once.
class Vectorizer {
 public:
  /// Thrown at a statement that has no vector form.
  struct Refused {};

  Vectorizer(const For& loop, Analyzer& analyzer, const HarmlessBuffers& harmless)
      : lane_(loop.var),
        lanes_(static_cast<int>(loop.extent.integer())),
        analyzer_(analyzer),
        harmless_(harmless) {}

  Stmt widen(const Stmt& statement) {
    if (const auto* store = statement.as<Store>()) return widen_store(*store);
    if (const auto* branch = statement.as<If>()) return widen_branch(*branch);
    if (statement.as<Prefetch>()) return substitute(statement, {{lane_, 0}});
    if (statement.as<Call>() || statement.as<Allocate>() || statement.as<Let>()) throw Refused();
    const Analyzer::Scope scope(analyzer_);
    if (const auto* loop = statement.as<For>()) {
      if (uses(loop->extent, lane_) || loop->extent->touches_data) throw Refused();
      analyzer_.bind(loop->var, loop->extent);
    }
    return map_children(statement, [&](const Stmt& child) { return widen(child); });
  }

 private:
  /// The lanes that are running, and a scalar that says whether there are any. Both are null if all are.
  struct Mask {
    Expr lanes;
    Expr any;
  };

  template <typename Action>
  auto under(const Expr& condition, const Expr& wide, Action action) {
    const Mask outer = mask_;
    mask_.lanes = outer.lanes ? outer.lanes & wide : wide;
    mask_.any = apply(Op::ReduceMax, {mask_.lanes});
    // The guard of a tail is true in a prefix of the lanes, so the first lane speaks for all.
    if (!outer.lanes && condition.is(Op::Less) && !condition->touches_data &&
        condition.operand(0).dtype() == DType::I64) {
      const std::optional<Linear> excess = as_linear(condition.operand(0) - condition.operand(1), lane_);
      if (excess && analyzer_.can_prove(excess->stride >= 0))
        mask_.any = analyzer_.simplify(excess->base < 0);
    }
    auto result = action();
    mask_ = outer;
    return result;
  }

  bool is_in_bounds(const Buffer& buffer, const Expr& index) const {
    return !index->touches_data && !may_divide_by_zero(index, analyzer_) &&
           analyzer_.can_prove((index >= 0) & (index < buffer->shape[0]));
  }

  Expr widen(const Expr& expr) {
    if (expr.lanes() != 1) throw Refused();
    const bool varies = uses(expr, lane_);
    if (!varies && !(mask_.lanes && expr->touches_data)) return expr;
    if (expr.is(Op::Load)) return widen_load(expr);
    if (const auto linear = varies && expr.dtype() == DType::I64 ? as_linear(expr, lane_) : std::nullopt) {
      if (linear->stride.is_integer(0)) return widen(linear->base);
      return ramp(widen(linear->base), widen(linear->stride), lanes_);
    }
    if (expr.is(Op::IfElse) && uses(expr.operand(0), lane_)) {
      const Expr condition = widen(expr.operand(0));
      return select(condition, under(expr.operand(0), condition, [&] { return widen(expr.operand(1)); }),
                    under(~expr.operand(0), ~condition, [&] { return widen(expr.operand(2)); }));
    }
    if (expr.is(Op::CheckedIndex) && mask_.lanes) {
      const Expr active = varies ? mask_.lanes : mask_.any;
      return with_operands(
          expr, {select(active, widen(expr.operand(0)), 0), select(active, widen(expr.operand(1)), 1)});
    }
    return map_operands(expr, [&](const Expr& operand) { return widen(operand); });
  }

  Expr widen_load(const Expr& expr) {
    const Buffer& buffer = expr.buffer();
    const Expr index = widen(expr.operand(0));
    const bool is_harmless = harmless_.owned.contains(buffer) || harmless_.constant.contains(buffer);
    if (!mask_.lanes || (is_harmless && is_in_bounds(buffer, expr.operand(0)))) return load(buffer, {index});
    if (index.lanes() > 1) return masked_load(buffer, index, mask_.lanes);
    return mask_.any.is_integer(1) ? load(buffer, {index}) : masked_load(buffer, index, mask_.any);
  }

  Stmt widen_store(const Store& store) {
    if (store.mask) throw Refused();
    const Expr index = widen(store.indices[0]);
    if (index.lanes() == 1) return widen_reduction(store);
    // Lanes of a computed index may collide, as those of a loop that only partly drives a reduction do.
    const bool reads_itself =
        std::ranges::count(accesses_of(store.value), store.buffer, &Access::buffer) != 0;
    if (reads_itself && !index.is(Op::Ramp)) throw Refused();
    const Expr value = broadcast(widen(store.value), lanes_);
    if (mask_.lanes && index.is(Op::Ramp) && harmless_.owned.contains(store.buffer) &&
        is_in_bounds(store.buffer, store.indices[0])) {
      // A masked store would keep the buffer out of registers.
      return Store{store.buffer, {index}, select(mask_.lanes, value, load(store.buffer, {index}))};
    }
    return Store{store.buffer, {index}, value, mask_.lanes, store.is_async};
  }

  Stmt widen_reduction(const Store& store) {
    static const std::map<Op, Op> kHorizontal{{Op::Add, Op::ReduceAdd},
                                              {Op::Mul, Op::ReduceMul},
                                              {Op::Min, Op::ReduceMin},
                                              {Op::Max, Op::ReduceMax}};
    const std::optional<Update> update = as_update(store);
    if (!update || !kHorizontal.contains(update->op)) throw Refused();
    Expr terms = broadcast(widen(update->term), lanes_);
    if (mask_.lanes) terms = select(mask_.lanes, terms, update->identity);
    const Expr combined =
        apply(update->op, {store.buffer(store.indices), apply(kHorizontal.at(update->op), {terms})});
    const Stmt result = Store{store.buffer, store.indices, combined};
    return mask_.lanes && !mask_.any.is_integer(1) ? If{mask_.any, result} : result;
  }

  Stmt widen_branch(const If& branch) {
    // The parts of a guard that are the same in every lane stay a branch.
    std::vector<Expr> uniform;
    std::vector<Expr> varying;
    for (const Expr& part : conjuncts(branch.condition))
      (uses(part, lane_) ? varying : uniform).push_back(part);
    if (varying.empty()) return If{widen(branch.condition), widen(branch.then), widen(branch.otherwise)};
    // A mask is evaluated again by each statement, so it must not read what they write.
    if (branch.condition->touches_data && (branch.otherwise || !branch.then.as<Store>())) throw Refused();
    if (!uniform.empty() && !branch.otherwise)
      return widen_branch({all_of(uniform), If{all_of(varying), branch.then}});
    const Expr condition = broadcast(widen(branch.condition), lanes_);
    return sequence({under(branch.condition, condition, [&] { return widen(branch.then); }),
                     under(~branch.condition, ~condition, [&] { return widen(branch.otherwise); })});
  }

  Var lane_;
  int lanes_;
  Analyzer& analyzer_;
  const HarmlessBuffers& harmless_;
  Mask mask_;
};

class LoopFinder {
 public:
  explicit LoopFinder(const Function& function) {
    harmless_.constant.insert(function.parameters.begin(), function.parameters.end());
    for (const Access& access : accesses_of(function.body)) {
      if (access.kind == Access::Kind::Write || access.kind == Access::Kind::Address) {
        harmless_.constant.erase(access.buffer);
      }
    }
  }

  Stmt run(const Stmt& statement) {
    const Analyzer::Scope scope(analyzer_);
    const auto* loop = statement.as<For>();
    const auto* branch = statement.as<If>();
    const auto* allocate = statement.as<Allocate>();
    if (loop) analyzer_.bind(loop->var, loop->extent);
    if (branch && !branch->otherwise) analyzer_.assume(branch->condition);
    if (allocate && allocate->buffer->scope != "shared") harmless_.owned.insert(allocate->buffer);
    std::unordered_set<Buffer> owned_outside;
    const bool forks = loop && (loop->kind == LoopKind::Parallel || loop->kind == LoopKind::Bound);
    if (forks) std::swap(owned_outside, harmless_.owned);
    const Stmt result = map_children(statement, [&](const Stmt& child) { return run(child); });
    if (forks) std::swap(owned_outside, harmless_.owned);
    return loop && result && loop->kind == LoopKind::Vectorized ? vectorize(*result.as<For>()) : result;
  }

 private:
  Stmt vectorize(For loop) {
    constexpr int64_t kMostLanes = 1024;
    try {
      if (loop.extent.is_integer() && loop.extent.integer() > 1 && loop.extent.integer() <= kMostLanes) {
        return Vectorizer(loop, analyzer_, harmless_).widen(loop.body);
      }
    } catch (const Vectorizer::Refused&) {  // The serial loop below is always right.
    }
    loop.kind = LoopKind::Serial;
    return loop;
  }

  Analyzer analyzer_;
  HarmlessBuffers harmless_;
};

}  // namespace

Function vectorize_loops(const Function& function) {
  return with_body(function, LoopFinder(function).run(function.body));
}

}  // namespace ingot::tir
