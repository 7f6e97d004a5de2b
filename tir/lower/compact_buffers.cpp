#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// An access to a temporary, with the loops, lets and guards around it, outermost first.
struct Use {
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
    uses[access.buffer].push_back({access.indices, loops_, lets_, guards_});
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
    const auto* branch = statement.as<If>();
    const bool is_guard = branch && !branch->otherwise && !branch->condition->touches_data;
    if (is_guard) guards_.push_back(branch->condition);
    if (loop) loops_.push_back(loop);
    if (let) lets_.push_back(let->var);
    map_children(statement, [&](const Stmt& child) {
      walk(child);
      return child;
    });
    if (loop) loops_.pop_back();
    if (let) lets_.pop_back();
    if (is_guard) guards_.pop_back();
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

/// Shortens the interval of an index to what the guards let through. Those that idle a GPU block's spare
/// threads would otherwise cost shared memory.
Interval within_guards(const Interval& interval, const Expr& index, const Use& use) {
  Analyzer inside;
  for (const For* loop : use.loops) inside.bind(loop->var, loop->extent);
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
  Analyzer outside;
  for (size_t i = 0; i < depth; ++i) outside.bind(uses.front().loops[i]->var, uses.front().loops[i]->extent);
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
    const size_t depth = shared_depth(found->second);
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
