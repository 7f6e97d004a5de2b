// Each addition rounds to the precision of the sum so far, so the terms of a long sum lose ever more of
// their bits. A loop that is long enough for that to matter comes here as
//
//   for k { S += term(k) }
//
// and leaves with its inner loop as it was, so that it runs as fast:
//
//   total = 0
//   for run { for k in run { S += term(k) };  total, S = total + S, what that addition lost }
//   S += total

#include <algorithm>

#include "tir/ir/traverse.h"
#include "tir/ir/update.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// The terms in a run. A matrix product gets longer runs, since it has no time to spare between its terms.
constexpr int64_t kRun = 64;
constexpr int64_t kRunOfProducts = 1024;
/// A sum of no more runs than this is left as it is.
constexpr int64_t kFewRuns = 4;
/// The most sums that a loop may work on side by side.
constexpr int64_t kMostSums = 1 << 12;

/// A statement around the one at hand, and what is to be added to it.
struct Enclosing {
  const For* loop() const { return statement.as<For>(); }
  std::vector<Expr> guards() const {
    return statement.as<If>() ? conjuncts(statement.as<If>()->condition) : std::vector<Expr>();
  }

  Stmt statement;
  /// Of a loop: the most iterations that it makes.
  int64_t most = 0;
  std::vector<Buffer> buffers;
  std::vector<Stmt> before;
  std::vector<Stmt> after;
  /// Of a loop that is cut into runs: their iterations, and what follows each.
  int64_t run = 0;
  std::vector<Stmt> after_run;
};

/// A store that adds a term, and the statements around it through which its elements only gather terms.
class Sum {
 public:
  Sum(const Store& store, std::span<Enclosing> path) : store_(store), path_(path), first_(path.size()) {
    int64_t sums = 1;
    for (size_t i = path.size(); i-- > 0 && can_cross(path[i]);) {
      if (is_spatial(path[i]) && (sums *= std::min(path[i].most, kMostSums + 1)) > kMostSums) break;
      if (is_summing(path[i])) first_ = i;
    }
  }

  void compensate(int64_t run) {
    const auto is_long = [&] { return most_terms(span()) > static_cast<double>(kFewRuns * run); };
    while (is_long() && !is_left_alone()) drop_outermost();
    if (!is_long()) return;
    for (size_t i = path_.size(); i-- > first_;) {
      if (!is_summing(path_[i]) || path_[i].loop()->kind != LoopKind::Serial) continue;
      if (most_terms(path_.subspan(i)) <= static_cast<double>(run)) continue;
      const auto iterations =
          static_cast<int64_t>(static_cast<double>(run) / most_terms(path_.subspan(i + 1)));
      return add_total(i, std::max<int64_t>(iterations, 1), count_terms() > kFewRuns * run);
    }
  }

 private:
  std::span<Enclosing> span() const { return path_.subspan(first_); }
  const Expr& index() const { return store_.indices[0]; }
  bool is_spatial(const Enclosing& outer) const { return outer.loop() && uses(index(), outer.loop()->var); }
  bool is_summing(const Enclosing& outer) const { return outer.loop() && !is_spatial(outer); }
  /// The lanes of a vector are summed among themselves first, and so count as one term.
  bool adds_terms(const Enclosing& outer) const {
    return is_summing(outer) && outer.loop()->kind != LoopKind::Vectorized;
  }

  bool can_cross(const Enclosing& outer) const {
    if (const For* loop = outer.loop())
      return loop->kind != LoopKind::Parallel && loop->kind != LoopKind::Bound && !loop->extent->touches_data;
    if (const auto* branch = outer.statement.as<If>()) return !branch->otherwise;
    if (const auto* let = outer.statement.as<Let>()) return !uses(index(), let->var);
    const auto* allocate = outer.statement.as<Allocate>();
    return allocate == nullptr || allocate->buffer != store_.buffer;
  }

  double most_terms(std::span<const Enclosing> loops) const {
    double terms = 1;
    for (const Enclosing& outer : loops) terms *= adds_terms(outer) ? static_cast<double>(outer.most) : 1;
    return terms;
  }

  /// An upper bound that is known before the sum starts.
  Expr count_terms() const {
    Expr terms = 1;
    for (const Enclosing& outer : span()) {
      if (!adds_terms(outer)) continue;
      const Expr& extent = outer.loop()->extent;
      const auto is_used = [&](const Enclosing& other) {
        return is_spatial(other) && uses(extent, other.loop()->var);
      };
      if (varies(extent) || std::ranges::any_of(span(), is_used)) return kLargestSize;
      terms = terms * extent;
    }
    return terms;
  }

  /// Whether it may differ from one term to the next.
  bool varies(const Expr& expr) const {
    return expr->touches_data || std::ranges::any_of(span(), [&](const Enclosing& outer) {
             const auto* let = outer.statement.as<Let>();
             return let ? uses(expr, let->var) : is_summing(outer) && uses(expr, outer.loop()->var);
           });
  }

  /// Whether nothing else sees the unfinished sums, and each term goes to the same ones.
  bool is_left_alone() const {
    const auto is_ragged = [&](const Enclosing& outer) {
      return is_spatial(outer) && varies(outer.loop()->extent);
    };
    return std::ranges::count(accesses_of(span().front().statement), store_.buffer, &Access::buffer) == 2 &&
           std::ranges::none_of(span(), is_ragged);
  }

  void drop_outermost() {
    ++first_;
    while (first_ < path_.size() && !is_summing(path_[first_])) ++first_;
  }

  /// What stands for a guard that varies, outside the loops over terms. An element that the first term
  /// reaches is surely this thread's to change, and one that fails the test is only left uncompensated.
  Expr outside_terms(const Expr& guard) const {
    const auto is_tested = [&](const Var& place) { return uses(guard, place); };
    if (std::ranges::none_of(variables_of(index()), is_tested)) return boolean(true);
    if (is_private()) return (index() >= 0) & (index() < store_.buffer->shape[0]);
    Substitution first_term;
    Expr has_terms = boolean(true);
    for (const Enclosing& outer : span()) {
      if (!is_summing(outer)) continue;
      first_term[outer.loop()->var] = 0;
      has_terms = has_terms & (substitute(outer.loop()->extent, first_term) > 0);
    }
    const Expr reaches = has_terms & substitute(guard, first_term);
    return varies(reaches) || count_terms().is_integer(kLargestSize) ? boolean(false) : reaches;
  }

  /// Whether no other thread sees the buffer, so that any of its elements may be read and written back.
  bool is_private() const {
    for (size_t i = first_; i-- > 0;) {
      if (path_[i].loop() && !can_cross(path_[i])) return false;
      const auto* allocate = path_[i].statement.as<Allocate>();
      if (allocate && allocate->buffer == store_.buffer) return store_.buffer->scope != "shared";
    }
    return false;
  }

  /// Runs `body` for each sum that the statements from `path_[from]` inward work on.
  Stmt for_each_sum(size_t from, const Expr& condition, Stmt body) const {
    for (const Enclosing& outer : span()) {
      for (const Expr& guard : outer.guards()) {
        if (varies(guard)) body = If{outside_terms(guard), body};
      }
    }
    for (size_t i = path_.size(); i-- > from;) {
      for (const Expr& guard : path_[i].guards()) {
        if (!varies(guard)) body = If{guard, body};
      }
      if (!is_spatial(path_[i])) continue;
      For copy = *path_[i].loop();
      copy.body = body;
      body = std::move(copy);
    }
    return If{condition, body};
  }

  void add_total(size_t cut, int64_t iterations, const Expr& is_long) {
    Expr place = 0;
    int64_t sums = 1;
    for (const Enclosing& outer : span()) {
      if (!is_spatial(outer)) continue;
      place = place * outer.most + outer.loop()->var;
      sums *= outer.most;
    }
    const Buffer total(store_.buffer->name + "_total", store_.buffer->dtype, {sums}, "local");
    const Buffer next(store_.buffer->name + "_next", store_.buffer->dtype, {sums}, "local");
    const Expr sum = store_.buffer(store_.indices);
    const Expr zero = like(sum, 0);
    // An infinite total has lost nothing, and the difference would be NaN.
    const Expr lost = select(apply(Op::Abs, {next({place})}) < highest(sum.dtype()),
                             sum - (next({place}) - total({place})), zero);
    const Stmt carry =
        sequence({Store{next, {place}, total({place}) + sum}, Store{store_.buffer, store_.indices, lost},
                  Store{total, {place}, next({place})}});

    Enclosing& outermost = path_[first_];
    outermost.buffers.insert(outermost.buffers.end(), {total, next});
    outermost.before.push_back(for_each_sum(first_, is_long, Store{total, {place}, zero}));
    outermost.after.push_back(
        for_each_sum(first_, is_long, Store{store_.buffer, store_.indices, sum + total({place})}));
    path_[cut].run = path_[cut].run == 0 ? iterations : std::min(path_[cut].run, iterations);
    path_[cut].after_run.push_back(for_each_sum(cut, is_long, carry));
  }

  const Store& store_;
  std::span<Enclosing> path_;
  /// Where in the path the outermost loop over terms is.
  size_t first_;
};

Stmt in_runs(const For& loop, int64_t run, const Stmt& after_run) {
  // Runs of one length need no bound of their own.
  for (int64_t even = run; loop.extent.is_integer() && 2 * even > run; --even) {
    if (loop.extent.integer() % even == 0) {
      run = even;
      break;
    }
  }
  const Var outer(loop.var.name() + "_run");
  For inner = loop;
  inner.var = Var(loop.var.name());
  inner.body = substitute(loop.body, {{loop.var, outer * run + inner.var}});
  const Expr runs = simplify(ceil_div(loop.extent, run));
  Analyzer analyzer;
  analyzer.bind(outer, runs);
  inner.extent = analyzer.simplify(minimum(loop.extent - outer * run, run));
  return For{outer, runs, sequence({inner, after_run})};
}

class SumFinder {
 public:
  Stmt run(const Stmt& statement) {
    if (const auto* store = statement.as<Store>()) {
      examine(*store);
      return statement;
    }
    const Analyzer::Scope scope(analyzer_);
    path_.push_back({statement});
    if (const auto* loop = statement.as<For>()) {
      path_.back().most = std::max<int64_t>(analyzer_.bounds(loop->extent).max, 1);
      analyzer_.bind(loop->var, loop->extent);
    }
    Stmt result = map_children(statement, [&](const Stmt& child) { return run(child); });
    const Enclosing done = std::move(path_.back());
    path_.pop_back();
    if (done.run > 0) result = in_runs(*result.as<For>(), done.run, sequence(done.after_run));
    if (done.buffers.empty()) return result;
    result = sequence({sequence(done.before), result, sequence(done.after)});
    for (const Buffer& buffer : done.buffers) result = Allocate{buffer, result};
    return result;
  }

 private:
  void examine(const Store& store) {
    const DType dtype = store.buffer->dtype;
    if ((dtype != DType::F32 && dtype != DType::F64) || store.value.lanes() != 1 || store.mask ||
        store.indices[0]->touches_data)
      return;
    const std::optional<Update> update = as_update(store);
    if (!update || update->op != Op::Add) return;
    const Expr& term = update->term;
    const bool is_product =
        is_dot_product(term.op()) || (term.is(Op::Mul) && term.operand(0) != term.operand(1));
    Sum(store, path_).compensate(is_product ? kRunOfProducts : kRun);
  }

  Analyzer analyzer_;
  std::vector<Enclosing> path_;
};

}  // namespace

Function compensate_sums(const Function& function) {
  return with_body(function, SumFinder().run(function.body));
}

}  // namespace ingot::tir
