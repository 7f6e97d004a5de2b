#include "tir/lower/temporaries/uses.h"

#include <algorithm>
#include <numeric>

#include "tir/ir/gpu_axis.h"

namespace ingot::tir::temporaries {
namespace {

class UseFinder {
 public:
  explicit UseFinder(const Stmt& body) { walk(body); }

  std::unordered_map<Buffer, std::vector<Use>> uses;

 private:
  void walk(const Stmt& statement) {
    std::vector<Access> accesses = own_accesses(statement);
    if (const auto* call = statement.as<Call>(); call && call->effect) {
      // The effect speaks for the arguments, wherever it mentions their buffers.
      for (const Access& described : accesses_of(call->effect))
        std::erase_if(accesses, [&](const Access& access) { return access.buffer == described.buffer; });
    }
    for (const Access& access : accesses) {
      Use& use = uses[access.buffer].emplace_back(Use{access.kind, access.indices, loops_, lets_, guards_});
      if (access.kind == Access::Kind::Write && statement.as<Store>()->mask)
        use.guards.push_back(statement.as<Store>()->mask);
    }
    if (const auto* branch = statement.as<If>()) {
      walk_under(branch->condition, branch->then);
      walk_under(~branch->condition, branch->otherwise);
      return;
    }
    const auto* loop = statement.as<For>();
    const auto* let = statement.as<Let>();
    if (loop) loops_.push_back(loop);
    if (let) lets_.push_back(let->var);
    for_each_child(statement, [&](const Stmt& child) { walk(child); });
    if (loop) loops_.pop_back();
    if (let) lets_.pop_back();
  }

  void walk_under(const Expr& condition, const Stmt& statement) {
    const size_t outer = guards_.size();
    for (const Expr& part : conjuncts(condition)) guards_.push_back(part);
    walk(statement);
    guards_.resize(outer);
  }

  std::vector<const For*> loops_;
  std::vector<Var> lets_;
  std::vector<Expr> guards_;
};

/// Shortens the interval of an index to what the guards let through. Those that idle a GPU block's spare
/// threads would otherwise cost shared memory.
Interval within_guards(const Interval& interval, const Expr& index, const Use& use) {
  Analyzer inside = within_loops(use, use.loops.size());
  const Expr reach = inside.simplify(interval.max - interval.min);
  if (!reach.is_integer()) return interval;
  for (const Expr& guard : use.guards) inside.assume(guard);
  int64_t proven = reach.integer();
  for (int64_t least = 0; least < proven;) {
    const int64_t middle = std::midpoint(least, proven);
    if (inside.can_prove(index <= interval.min + middle)) {
      proven = middle;
    } else {
      least = middle + 1;
    }
  }
  return {interval.min, interval.min + proven};
}

/// Whether a dimension must have room for all the iterations of an enclosing loop. That is so for the threads
/// that share a buffer, unless an earlier dimension gives each a slice of its own.
bool spans(const Buffer& buffer, const std::vector<Use>& uses, size_t dimension, const For& loop) {
  if (is_thread_private(buffer) || !is_bound_to(loop, GpuAxis::Level::Thread)) return false;
  for (size_t earlier = 0; earlier < dimension; ++earlier) {
    if (std::ranges::all_of(uses, [&](const Use& use) { return use.indices[earlier] == loop.var; }))
      return false;
  }
  return true;
}

}  // namespace

std::unordered_map<Buffer, std::vector<Use>> find_uses(const Stmt& body) { return UseFinder(body).uses; }

size_t shared_depth(const Use& left, const Use& right) {
  return std::ranges::mismatch(left.loops, right.loops).in1 - left.loops.begin();
}

Analyzer within_loops(const Use& use, size_t depth) {
  Analyzer analyzer;
  for (const For* loop : std::span(use.loops).first(depth)) analyzer.bind(loop->var, loop->extent);
  return analyzer;
}

Analyzer around(const Use& use) {
  Analyzer analyzer = within_loops(use, use.loops.size());
  for (const Expr& guard : use.guards) analyzer.assume(guard);
  return analyzer;
}

std::optional<Interval> touched(const Buffer& buffer, const std::vector<Use>& uses, size_t dimension,
                                size_t depth, const Analyzer& outside) {
  std::optional<Interval> result;
  for (const Use& use : uses) {
    std::vector<Sweep> sweeps;
    for (size_t i = 0; i < use.loops.size(); ++i) {
      if (i >= depth || spans(buffer, uses, dimension, *use.loops[i]))
        sweeps.push_back({use.loops[i]->var, use.loops[i]->extent});
    }
    std::optional<Interval> interval = interval_of(use.indices[dimension], sweeps, outside);
    // Every use subtracts the start of the interval, so that cannot need a name that only this one sees.
    const auto is_used = [&](const Var& let) {
      return tir::uses(use.indices[dimension], let) || tir::uses(interval->min, let);
    };
    if (!interval || std::ranges::any_of(use.lets, is_used)) return std::nullopt;
    if (buffer->scope == "shared") interval = within_guards(*interval, use.indices[dimension], use);
    result = result ? hull(*result, *interval, outside) : interval;
  }
  return result;
}

}  // namespace ingot::tir::temporaries
