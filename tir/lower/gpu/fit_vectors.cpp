// A GPU has wide loads and stores, but only for whole, aligned runs of elements: no masks and no gathers.

#include <algorithm>
#include <bit>

#include "tir/ir/update.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// Rewrites one vectorized loop.
class Fitter {
 public:
  Fitter(const For& loop, Analyzer& analyzer)
      : loop_(loop), lanes_(loop.extent.integer()), analyzer_(analyzer) {}

  Stmt run() {
    Stmt body = loop_.body;
    std::vector<Expr> guards;
    for (const If* branch; (branch = body.as<If>()) != nullptr && !branch->otherwise; body = branch->then)
      guards.push_back(branch->condition);
    const auto* store = body.as<Store>();
    if (store == nullptr || store->mask || store->value.lanes() != 1) return unrolled(loop_.body);

    // The lanes differ only at an edge of the data. Away from there, the guards and clamps can go.
    const Expr guard = simplified(within_edges(without_clamps(all_of(guards))));
    const Store whole{store->buffer,
                      {simplified(away_from_edges(store->indices[0]))},
                      simplified(away_from_edges(store->value)),
                      {},
                      store->is_async};
    const Stmt fast = uses(guard, loop_.var) ? Stmt() : in_vectors(whole);
    if (!fast) return unrolled(loop_.body);
    const Stmt guarded = guard.is_integer(1) ? fast : If{guard, fast};
    const Expr is_inside = analyzer_.simplify(all_of(edges_));
    return is_inside.is_integer(1) ? guarded : If{is_inside, guarded, unrolled(loop_.body)};
  }

 private:
  Stmt unrolled(const Stmt& body) const { return For{loop_.var, lanes_, body, LoopKind::Unrolled}; }

  Expr simplified(const Expr& expr) const {
    const Analyzer::Scope scope(analyzer_);
    analyzer_.bind(loop_.var, lanes_);
    return analyzer_.simplify(expr);
  }

  /// If a comparison is linear in the lane, notes that it is to hold in all lanes, and returns true.
  bool take_as_edge(const Expr& comparison) {
    if (!uses(comparison, loop_.var) || comparison->touches_data ||
        comparison.operand(0).dtype() != DType::I64 ||
        !as_linear(simplified(comparison.operand(0) - comparison.operand(1)), loop_.var)) {
      return false;
    }
    for (const int64_t lane : {int64_t{0}, lanes_ - 1})
      edges_.push_back(substitute(comparison, {{loop_.var, lane}}));
    return true;
  }

  Expr within_edges(const Expr& condition) {
    std::vector<Expr> parts = conjuncts(condition);
    std::erase_if(parts, [&](const Expr& part) {
      return (part.is(Op::Less) || part.is(Op::LessEqual)) && take_as_edge(part);
    });
    return all_of(parts);
  }

  Expr without_clamps(const Expr& expr) {
    return rewrite(expr, [&](const Expr& part) {
      if (!part.is(Op::Min)) return part;
      const size_t moving = uses(part.operand(0), loop_.var) ? 0 : 1;
      return take_as_edge(part.operand(moving) <= part.operand(1 - moving)) ? part.operand(moving) : part;
    });
  }

  Expr away_from_edges(const Expr& expr) {
    return rewrite(without_clamps(expr), [&](const Expr& part) {
      return part.is(Op::IfElse) ? if_else(within_edges(part.operand(0)), part.operand(1), part.operand(2))
                                 : part;
    });
  }

  /// The lane as a piece of the vector and a lane within that.
  struct Pieces {
    Var piece{"piece"};
    Var lane{"lane"};
  };

  Expr in_pieces(const Expr& expr, const Pieces& pieces, int64_t width) const {
    const Analyzer::Scope scope(analyzer_);
    analyzer_.bind(pieces.piece, lanes_ / width);
    analyzer_.bind(pieces.lane, width);
    return analyzer_.simplify(substitute(expr, {{loop_.var, pieces.piece * width + pieces.lane}}));
  }

  /// The widest pieces in which each access of an expression is one element, or an aligned run of them.
  int64_t width_of(const Expr& expr) const {
    const Pieces pieces;
    int64_t width = lanes_ & -lanes_;
    for (; width > 1; width /= 2) {
      bool fits = true;
      visit(in_pieces(expr, pieces, width), [&](const Expr& part) {
        if (part.is(Op::IfElse) && uses(part.operand(0), pieces.lane))
          fits &= !part.operand(1)->touches_data && !part.operand(2)->touches_data;
        if (!part->buffer || !uses(part, pieces.lane)) return;
        const std::optional<Linear> run = as_linear(part.operand(0), pieces.lane);
        fits &= run && run->stride.is_integer(1) && Polynomial(run->base).divide_exactly(width);
      });
      if (fits) break;
    }
    return width;
  }

  Stmt with_width(const Store& store, int64_t width) const {
    if (width == 1) return unrolled(store);
    const Pieces pieces;
    const Store piece{store.buffer,
                      {in_pieces(store.indices[0], pieces, width)},
                      in_pieces(store.value, pieces, width),
                      {},
                      store.is_async};
    return For{pieces.piece, lanes_ / width, For{pieces.lane, width, piece, LoopKind::Vectorized},
               LoopKind::Unrolled};
  }

  /// Null if the store has no vector form.
  Stmt in_vectors(const Store& store) const {
    const int64_t loading = width_of(store.value);
    if (!uses(store.indices[0], loop_.var)) {
      const std::optional<Update> update = as_update(store);
      const bool combines = update && (update->op == Op::Add || update->op == Op::Mul ||
                                       update->op == Op::Min || update->op == Op::Max);
      return combines && loading > 1 ? with_width(store, loading) : Stmt();
    }
    const int64_t storing = width_of(store.buffer(store.indices));
    if (loading == storing) return loading > 1 ? with_width(store, loading) : Stmt();
    // The lanes of a loop that only partly drives a reduction must stay in order.
    if (std::ranges::count(accesses_of(store.value), store.buffer, &Access::buffer) != 0) return {};
    // Through registers, each side has the width that it can, as when a tile is transposed as it is fetched.
    const Buffer values("values", store.buffer->dtype, {lanes_}, "local");
    return Allocate{values,
                    sequence({with_width({values, {loop_.var}, store.value}, loading),
                              with_width({store.buffer, store.indices, values({loop_.var})}, storing)})};
  }

  const For& loop_;
  int64_t lanes_;
  Analyzer& analyzer_;
  /// The conditions under which the vector form is right.
  std::vector<Expr> edges_;
};

Stmt fit(const Stmt& statement, Analyzer& analyzer) {
  const auto* loop = statement.as<For>();
  if (loop != nullptr && loop->kind == LoopKind::Vectorized && loop->extent.is_integer() &&
      loop->extent.integer() > 0)
    return fit_vector(*loop, analyzer);
  const Analyzer::Scope scope(analyzer);
  if (loop != nullptr) analyzer.bind(loop->var, loop->extent);
  return map_children(statement, [&](const Stmt& child) { return fit(child, analyzer); });
}

}  // namespace

Stmt fit_vector(const For& loop, Analyzer& analyzer) { return Fitter(loop, analyzer).run(); }

Function fit_vectors(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) {
    Analyzer analyzer;
    return fit(kernel, analyzer);
  });
}

}  // namespace ingot::tir
