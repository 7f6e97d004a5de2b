#include <algorithm>

#include "tir/lower/passes.h"
#include "tir/lower/temporaries/uses.h"

namespace ingot::tir {
namespace {

using temporaries::Use;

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

Function compact_buffers(const Function& function) {
  const auto uses = temporaries::find_uses(function.body);
  Function result = function;
  result.temporaries.clear();
  std::unordered_map<Buffer, Compacted> compacted;
  // By the loop whose body allocates them; null stands for the function's body.
  std::unordered_map<const For*, std::vector<Buffer>> allocations;
  for (const Buffer& buffer : function.temporaries) {
    const auto found = uses.find(buffer);
    if (found == uses.end()) continue;
    const size_t depth = allocation_depth(buffer, found->second, function.writes_whole_boxes);
    if (depth == 0 && buffer->scope == "global") {
      result.temporaries.push_back(buffer);
      continue;
    }
    Buffer allocated = buffer;
    // A call that gets a pointer may touch more than the element named.
    if (std::ranges::count(found->second, Access::Kind::Address, &Use::kind) == 0) {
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
