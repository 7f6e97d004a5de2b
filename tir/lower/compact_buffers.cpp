#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// An access to a temporary, with the loops, lets and guards around it, outermost first.
struct Use {
  Access::Kind kind;
  std::vector<Expr> indices;
  std::vector<const For*> loops;
  std::vector<Var> lets;
  std::vector<Expr> guards;
};

class UseFinder {
 public:
  explicit UseFinder(const Stmt& body) { walk(body); }

  std::unordered_map<Buffer, std::vector<Use>> uses;
  /// Buffers that a Call sees through a pointer, so that it may touch more than the element named.
  std::vector<Buffer> escaped;

 private:
  void record(const Access& access) {
    if (access.kind == Access::Kind::Address) escaped.push_back(access.buffer);
    uses[access.buffer].push_back({access.kind, access.indices, loops_, lets_, guards_});
  }

  void walk(const Stmt& statement) {
    if (const auto* call = statement.as<Call>(); call && call->effect) return walk(call->effect);
    if (statement.as<Store>() || statement.as<Call>() || statement.as<Prefetch>()) {
      for (const Access& access : accesses_of(statement)) record(access);
      return;
    }
    map_children(statement, nullptr, [&](const Expr& expr) {
      for (const Access& access : accesses_of(expr)) record(access);
      return expr;
    });
    const auto* loop = statement.as<For>();
    const auto* let = statement.as<Let>();
    if (const auto* branch = statement.as<If>()) {
      walk_under(branch->condition, branch->then);
      walk_under(~branch->condition, branch->otherwise);
      return;
    }
    if (loop) loops_.push_back(loop);
    if (let) lets_.push_back(let->var);
    map_children(statement, [&](const Stmt& child) {
      walk(child);
      return child;
    });
    if (loop) loops_.pop_back();
    if (let) lets_.pop_back();
  }

  void walk_under(const Expr& condition, const Stmt& statement) {
    const size_t outer = guards_.size();
    for (const Expr& part : conjuncts(condition)) guards_.push_back(part);
    if (statement) walk(statement);
    guards_.resize(outer);
  }

  std::vector<const For*> loops_;
  std::vector<Var> lets_;
  std::vector<Expr> guards_;
};

/// How many of the outermost loops all uses share.
size_t shared_depth(const std::vector<Use>& uses) {
  size_t depth = uses.front().loops.size();
  for (const Use& use : uses) {
    const auto differs = std::ranges::mismatch(use.loops, uses.front().loops).in1;
    depth = std::min<size_t>(depth, differs - use.loops.begin());
  }
  return depth;
}

/// Knows the outermost `depth` loops around a use.
Analyzer within_loops(const Use& use, size_t depth) {
  Analyzer analyzer;
  for (const For* loop : std::span(use.loops).first(depth)) analyzer.bind(loop->var, loop->extent);
  return analyzer;
}

/// Shortens the interval of an index to what the guards let through. Those that idle a GPU block's spare
/// threads would otherwise cost shared memory.
Interval within_guards(const Interval& interval, const Expr& index, const Use& use) {
  Analyzer inside = within_loops(use, use.loops.size());
  const Expr reach = inside.simplify(interval.max - interval.min);
  if (!reach.is_integer()) return interval;
  for (const Expr& guard : use.guards) inside.assume(guard);
  int64_t proven = reach.integer();
  for (int64_t least = 0; least < proven;) {
    const int64_t middle = (least + proven) / 2;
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

/// The indices along one dimension that an iteration of the loop at `depth` may touch.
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
    const auto is_used = [&](const Var& let) { return tir::uses(use.indices[dimension], let); };
    if (!interval || std::ranges::any_of(use.lets, is_used)) return std::nullopt;
    if (buffer->scope == "shared") interval = within_guards(*interval, use.indices[dimension], use);
    result = result ? hull(*result, *interval, outside) : interval;
  }
  return result;
}

/// Whether a read falls within what the `earlier` uses write in the same iteration of the loop at `depth`.
/// It goes by the box around those writes, so it does not see holes in that box.
bool is_supplied(const Buffer& buffer, const Use& read, std::span<const Use> earlier, size_t depth) {
  Analyzer inside = within_loops(read, read.loops.size());
  for (const Expr& guard : read.guards) inside.assume(guard);
  std::vector<Use> writes;
  for (const Use& use : earlier) {
    if (use.kind == Access::Kind::Address) return true;
    // A guard on the inner loops trims the box. Any other may switch the write off for a whole iteration.
    const auto lets_through = [&](const Expr& guard) {
      const auto trims = [&](const For* loop) { return uses(guard, loop->var); };
      return std::ranges::any_of(std::span(use.loops).subspan(depth), trims) ||
             std::ranges::count(read.guards, guard) != 0 || inside.can_prove(guard);
    };
    const bool is_placed =
        std::ranges::none_of(use.indices, [](const Expr& index) { return index->touches_data; });
    if (use.kind == Access::Kind::Write && is_placed && std::ranges::all_of(use.guards, lets_through)) {
      if (use.indices == read.indices && use.loops == read.loops) return true;
      writes.push_back(use);
    }
  }
  const Analyzer outside = within_loops(read, depth);
  for (size_t dimension = 0; dimension < buffer.rank(); ++dimension) {
    const Expr& index = read.indices[dimension];
    const std::optional<Interval> box = touched(buffer, writes, dimension, depth, outside);
    if (!box || !inside.can_prove((box->min <= 0) | (box->min <= index)) ||
        !inside.can_prove((buffer->shape[dimension] - 1 <= box->max) | (index <= box->max))) {
      return false;
    }
  }
  return !writes.empty();
}

/// How many loops the allocation can lie in: those that hold all uses, less the ones in which an iteration
/// may read what an earlier one wrote. Iterations that run at once never do.
size_t allocation_depth(const Buffer& buffer, const std::vector<Use>& uses) {
  const auto may_carry = [&](size_t depth) {
    const LoopKind kind = uses.front().loops[depth - 1]->kind;
    if (kind == LoopKind::Parallel || kind == LoopKind::Bound || buffer->scope == "shared") return false;
    for (auto use = uses.begin(); use != uses.end(); ++use) {
      if (use->kind == Access::Kind::Read && !is_supplied(buffer, *use, {uses.begin(), use}, depth))
        return true;
    }
    return false;
  };
  size_t depth = shared_depth(uses);
  while (depth > 0 && may_carry(depth)) --depth;
  return depth;
}

/// An extent that no loop variable affects and that holds `interval`, or null if only the whole will do.
Expr extent_for(const Interval& interval, const Expr& whole, const Analyzer& outside) {
  const Expr length = outside.simplify(interval.max - interval.min + 1);
  // Anything larger is only the bound that every size has.
  constexpr int64_t kLargestTile = int64_t{1} << 24;
  const int64_t most = outside.bounds(length).max;
  if (most <= kLargestTile) {
    const bool is_too_wide = !length.is_integer() && outside.can_prove(whole <= most);
    return is_too_wide ? Expr() : Expr(std::max<int64_t>(most, 1));
  }
  const bool is_narrower = !interval.min.is_integer(0) || outside.can_prove(length < whole);
  return is_narrower && std::ranges::all_of(variables_of(length), &Var::is_size)
             ? simplify(maximum(length, 0))
             : Expr();
}

struct Compacted {
  Buffer buffer;
  /// What to subtract from the old indices.
  std::vector<Expr> origin;
};

Compacted compact(const Buffer& buffer, const std::vector<Use>& uses, size_t depth) {
  const Analyzer outside = within_loops(uses.front(), depth);
  BufferInfo info = *buffer;
  std::vector<Expr> origin(buffer.rank(), 0);
  for (size_t dimension = 0; dimension < buffer.rank(); ++dimension) {
    const std::optional<Interval> interval = touched(buffer, uses, dimension, depth, outside);
    if (Expr extent = interval ? extent_for(*interval, info.shape[dimension], outside) : Expr()) {
      info.shape[dimension] = std::move(extent);
      origin[dimension] = interval->min;
    }
  }
  return {Buffer(std::move(info)), std::move(origin)};
}

}  // namespace

std::vector<Buffer> carrying_temporaries(const Function& function) {
  const UseFinder finder(function.body);
  std::vector<Buffer> carrying = function.temporaries;
  std::erase_if(carrying, [&](const Buffer& buffer) {
    const auto found = finder.uses.find(buffer);
    return found == finder.uses.end() ||
           allocation_depth(buffer, found->second) == shared_depth(found->second);
  });
  return carrying;
}

Function compact_buffers(const Function& function) {
  const UseFinder finder(function.body);
  Function result = function;
  result.temporaries.clear();
  std::unordered_map<Buffer, Compacted> compacted;
  // By the loop whose body allocates them; null stands for the function's body.
  std::unordered_map<const For*, std::vector<Buffer>> allocations;
  for (const Buffer& buffer : function.temporaries) {
    const auto found = finder.uses.find(buffer);
    if (found == finder.uses.end()) continue;
    const size_t depth = allocation_depth(buffer, found->second);
    if (depth == 0 && buffer->scope == "global") {
      result.temporaries.push_back(buffer);
      continue;
    }
    Buffer allocated = buffer;
    if (std::ranges::count(finder.escaped, buffer) == 0) {
      allocated = (compacted[buffer] = compact(buffer, found->second, depth)).buffer;
    }
    allocations[depth == 0 ? nullptr : found->second.front().loops[depth - 1]].push_back(allocated);
  }

  const auto allocating = [&](const For* loop, Stmt body) {
    for (const Buffer& buffer : allocations[loop]) body = Allocate{buffer, body};
    return body;
  };
  const StmtRewriter place = [&](const Stmt& statement) {
    const auto* loop = statement.as<For>();
    return map_children(
        statement, [&](const Stmt& child) { return loop ? allocating(loop, place(child)) : place(child); });
  };
  result.body = rewrite_accesses(allocating(nullptr, place(function.body)), [&](Access& access) {
    const auto found = compacted.find(access.buffer);
    if (found == compacted.end()) return;
    access.buffer = found->second.buffer;
    for (size_t i = 0; i < access.indices.size(); ++i)
      access.indices[i] = access.indices[i] - found->second.origin[i];
  });
  return result;
}

}  // namespace ingot::tir
