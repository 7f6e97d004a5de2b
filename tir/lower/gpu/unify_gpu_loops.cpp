#include <algorithm>
#include <utility>

#include "tir/arith/interval.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using Level = GpuAxis::Level;

constexpr int64_t kMostThreads = Gpu::kMostThreads;

/// Rewrites one kernel as what each of its threads runs.
class Unifier {
 public:
  explicit Unifier(const Stmt& kernel) : kernel_(kernel) {
    measure(kernel);
    int64_t count = 1;
    for (const For& thread : threads_) {
      if (!thread.var) continue;
      count *= thread.extent.integer();
      analyzer_.bind(thread.var, thread.extent);
    }
    if (count > kMostThreads)
      throw Error("a GPU block has {} threads, but may have only {}", count, kMostThreads);
    for (const For& block : blocks_) {
      if (block.var) analyzer_.bind(block.var, block.extent);
    }
  }

  Stmt run() {
    Stmt body = rewrite(unify(kernel_, {}), [](const Stmt& statement) -> Stmt {
      // A GPU thread cannot start others.
      const auto* loop = statement.as<For>();
      const bool forks = loop != nullptr && loop->kind == LoopKind::Parallel;
      return forks ? For{loop->var, loop->extent, loop->body, LoopKind::Serial, "", loop->annotations}
                   : statement;
    });
    for (const Buffer& buffer : buffers_across_thread_loops(kernel_)) {
      if (is_thread_private(buffer)) require_own_elements(buffer, body);
    }
    for (const auto* level : {&threads_, &blocks_}) {
      for (For loop : *level) {
        loop.body = body;
        if (loop.var) body = std::move(loop);
      }
    }
    return body;
  }

 private:
  using Axes = std::array<For, GpuAxis::kDimensions>;

  struct Context {
    /// The original threadIdx loops around this point.
    ThreadLoops loops;
    /// Which threads take part: for each axis, and by the enclosing branches. These are yet to be applied.
    std::array<Expr, GpuAxis::kDimensions> ranges;
    std::vector<Expr> branches;
    /// What else decides whether this point is reached, and has been applied.
    std::vector<Expr> controls;
    std::array<bool, GpuAxis::kDimensions> in_block_loop{};
  };

  void measure(const Stmt& statement) {
    const Analyzer::Scope scope(analyzer_);
    if (const auto* loop = statement.as<For>()) {
      if (is_bound_to(*loop, Level::Thread)) measure_thread_loop(*loop);
      if (is_bound_to(*loop, Level::Block)) measure_block_loop(*loop);
      analyzer_.bind(loop->var, loop->extent);
    }
    for_each_child(statement, [&](const Stmt& child) { measure(child); });
  }

  void measure_thread_loop(const For& loop) {
    const int64_t most = analyzer_.bounds(analyzer_.simplify(loop.extent)).max;
    if (most > kMostThreads) {
      throw Error("loop \"{}\" is bound to {}, so it may have at most {} iterations, not {}: split it",
                  loop.var.name(), loop.thread, kMostThreads, to_string(loop.extent));
    }
    For& axis = threads_[dimension_of(loop)];
    if (!axis.var) axis = {Var(loop.thread), 1, {}, LoopKind::Bound, loop.thread};
    axis.extent = std::max(axis.extent.integer(), most);
  }

  void measure_block_loop(const For& loop) {
    For& axis = blocks_[dimension_of(loop)];
    if (axis.var && axis.var != loop.var) {
      throw Error(
          "loops \"{}\" and \"{}\" of one kernel are both bound to {}, but GPU blocks cannot wait for each "
          "other",
          axis.var.name(), loop.var.name(), loop.thread);
    }
    visit(kernel_, [&](const Stmt& part) {
      const Var inner = part.as<For>() ? part.as<For>()->var : part.as<Let>() ? part.as<Let>()->var : Var();
      if (inner && uses(loop.extent, inner)) {
        throw Error("loop \"{}\" is bound to {}, so its extent may not depend on \"{}\"", loop.var.name(),
                    loop.thread, inner.name());
      }
    });
    axis = {loop.var, loop.extent, {}, LoopKind::Bound, loop.thread};
  }

  /// `expr` in terms of the unified loops.
  Expr renamed(const Expr& expr) const { return analyzer_.simplify(substitute(expr, renaming_)); }

  /// Whether a renamed expression may differ along a thread axis.
  bool varies(const Expr& expr, size_t dimension) const {
    const Var& axis = threads_[dimension].var;
    return axis && std::ranges::any_of(variables_of(expr), [&](const Var& variable) {
             return variable == axis || (lets_.contains(variable) && lets_.at(variable)[dimension]);
           });
  }
  bool varies(const Expr& expr) const { return varies(expr, 0) || varies(expr, 1) || varies(expr, 2); }

  /// Whether every thread must enter the statement, whatever the guards around it.
  static bool is_collective(const Stmt& statement) {
    return has_meeting(statement) || has_thread_loop(statement);
  }

  Stmt unify(const Stmt& statement, Context context) {
    if (!statement || statement.as<Barrier>() != nullptr) return statement;
    if (const For* loop = as_bound(statement, Level::Thread)) return unify_thread_loop(*loop, context);
    if (const For* loop = as_bound(statement, Level::Block)) {
      context.in_block_loop[dimension_of(*loop)] = true;
      return unify(loop->body, context);
    }
    if (is_collective(statement)) return unify_collective(statement, context);

    std::vector<Expr> guards = std::exchange(context.branches, {});
    context.controls.insert(context.controls.end(), guards.begin(), guards.end());
    for (Expr& range : context.ranges) {
      if (range) guards.insert(guards.begin(), std::exchange(range, {}));
    }
    Stmt result = with_one_writer(unify_parts(statement, context), context);
    for (; !guards.empty(); guards.pop_back()) result = If{guards.back(), result};
    return result;
  }

  Stmt unify_parts(const Stmt& statement, Context context) {
    const Stmt own = map_children(statement, nullptr, [&](const Expr& expr) { return renamed(expr); });
    const Analyzer::Scope scope(analyzer_);
    if (const auto* let = own.as<Let>())
      lets_[let->var] = {varies(let->value, 0), varies(let->value, 1), varies(let->value, 2)};
    if (const auto* branch = own.as<If>()) context.controls.push_back(branch->condition);
    if (const auto* loop = own.as<For>()) {
      context.controls.push_back(loop->extent);
      analyzer_.bind(loop->var, loop->extent);
    }
    return map_children(own, [&](const Stmt& child) { return unify(child, context); });
  }

  Stmt unify_collective(const Stmt& statement, const Context& context) {
    const auto* branch = statement.as<If>();
    const Expr condition = branch != nullptr ? renamed(branch->condition) : Expr();
    if (condition && varies(condition) && !condition->touches_data) {
      Context then = context;
      Context otherwise = context;
      then.branches.push_back(condition);
      otherwise.branches.push_back(~condition);
      return sequence({unify(branch->then, then), unify(branch->otherwise, otherwise)});
    }
    const auto* loop = statement.as<For>();
    const Expr control = loop != nullptr ? renamed(loop->extent) : condition;
    if (control && has_meeting(statement) && (varies(control) || reads_private(control))) {
      throw Error("threads must meet at a barrier under `{}`, which is not the same for all of them",
                  to_string(control));
    }
    // Idle threads come this way too, and must not load anything.
    std::vector<Expr> guards = context.branches;
    std::ranges::copy_if(context.ranges, std::back_inserter(guards),
                         [](const Expr& range) { return bool(range); });
    const auto guarded = [&](const Expr& expr) {
      const bool is_unsafe = expr->touches_data && !is_warp_operation(expr.op()) && !guards.empty() &&
                             (!control || varies(control));
      return is_unsafe ? if_else(all_of(guards), expr, broadcast(like(expr, 0), expr.lanes())) : expr;
    };
    return map_children(unify_parts(statement, context), nullptr, guarded);
  }

  static bool reads_private(const Expr& expr) {
    return std::ranges::any_of(accesses_of(expr),
                               [](const Access& access) { return is_thread_private(access.buffer); });
  }

  Stmt unify_thread_loop(const For& loop, Context context) {
    const size_t dimension = dimension_of(loop);
    if (const Var& outer = context.loops[dimension]) {
      // The threads share out the inner loop, which is right only if each would have run the same.
      const auto differs = [&](const Expr& expr) { return varies(expr, dimension); };
      bool is_different =
          std::ranges::any_of(context.branches, differs) || std::ranges::any_of(context.controls, differs);
      visit_exprs(Stmt(loop), [&](const Expr& expr) {
        is_different |= expr == outer || (lets_.contains(expr) && differs(expr));
      });
      if (is_different) {
        throw Error(
            "loop \"{}\" is bound to {} inside loop \"{}\", which is too, so its work may not depend on that "
            "loop",
            loop.var.name(), loop.thread, outer.name());
      }
    }
    const Expr range = analyzer_.simplify(threads_[dimension].var < renamed(loop.extent));
    context.ranges[dimension] = range.is_integer(1) ? Expr() : range;
    context.loops[dimension] = loop.var;
    renaming_[loop.var] = threads_[dimension].var;
    return unify(loop.body, context);
  }

  /// Leaves a write that all threads along an axis would repeat to the first of them.
  Stmt with_one_writer(const Stmt& statement, const Context& context) const {
    const std::vector<Access> accesses = own_effects(statement);
    const auto written = std::ranges::find_if(accesses, [](const Access& access) {
      return may_write(access) && !is_thread_private(access.buffer);
    });
    if (written == accesses.end()) return statement;
    std::vector<Expr> inputs = context.controls;
    visit_exprs(statement, [&](const Expr& expr) {
      if (expr.is(Op::Variable)) inputs.push_back(expr);
    });
    std::vector<Expr> guards;
    for (size_t i = 0; i < threads_.size(); ++i) {
      if (blocks_[i].var && !context.in_block_loop[i] && written->buffer->scope == "global") {
        throw Error(
            "\"{}\" is written in the kernel of loop \"{}\" ({}) but outside that loop: make it the "
            "outermost",
            written->buffer->name, blocks_[i].var.name(), blocks_[i].thread);
      }
      const bool differs = std::ranges::any_of(inputs, [&](const Expr& expr) { return varies(expr, i); });
      if (threads_[i].var && !differs) guards.push_back(equal(threads_[i].var, 0));
    }
    return guards.empty() ? statement : If{all_of(guards), statement};
  }

  /// The indices along one dimension that a thread may read, and that it may write.
  void find_intervals(const Stmt& statement, const Buffer& buffer, size_t dimension,
                      std::vector<Sweep> sweeps, std::optional<Interval>& read,
                      std::optional<Interval>& written) const {
    for (const Access& access : own_effects(statement)) {
      if (access.buffer != buffer) continue;
      const Interval whole{0, buffer->shape[dimension] - 1};
      const Interval interval = interval_of(access.indices[dimension], sweeps, analyzer_).value_or(whole);
      std::optional<Interval>& total = may_write(access) ? written : read;
      total = total ? hull(*total, interval, analyzer_) : interval;
    }
    if (const auto* loop = statement.as<For>()) sweeps.push_back({loop->var, loop->extent});
    for_each_child(statement, [&](const Stmt& child) {
      find_intervals(child, buffer, dimension, sweeps, read, written);
    });
  }

  /// A private buffer may outlive a threadIdx loop only if each thread reads what it wrote itself.
  void require_own_elements(const Buffer& buffer, const Stmt& body) const {
    for (size_t dimension = 0; dimension < buffer.rank(); ++dimension) {
      std::optional<Interval> read;
      std::optional<Interval> written;
      find_intervals(body, buffer, dimension, {}, read, written);
      if (!read || !written || !varies(written->min)) continue;
      if (analyzer_.can_prove((written->min <= read->min) & (read->max <= written->max))) continue;
      throw Error(
          "\"{}\" is in {} memory, but a thread may read elements that another wrote: put it in shared "
          "memory",
          buffer->name, buffer->scope);
    }
  }

  const Stmt& kernel_;
  /// The unified loops, without bodies. An axis that is not used has no variable.
  Axes blocks_;
  Axes threads_;
  Substitution renaming_;
  /// Whether each may differ along x, y and z.
  std::unordered_map<Expr, std::array<bool, GpuAxis::kDimensions>> lets_;
  Analyzer analyzer_;
};

}  // namespace

Function unify_gpu_loops(const Function& function) {
  return map_kernels(function, [&](const Stmt& kernel) {
    for (const auto& [buffer, is_used_outside] : temporaries_of(kernel, function)) {
      if (is_used_outside && buffer->scope != "global") {
        throw Error(
            "\"{}\" is in {} memory, so it cannot outlive the kernel of loop \"{}\": compute it under that "
            "loop",
            buffer->name, buffer->scope, kernel.as<For>()->var.name());
      }
    }
    return Unifier(kernel).run();
  });
}

}  // namespace ingot::tir
