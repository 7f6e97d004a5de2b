#include "tir/schedule/primitives/placement.h"

#include <algorithm>

#include "tir/ir/gpu_axis.h"
#include "tir/ir/limits.h"
#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/analysis/region.h"
#include "tir/schedule/error.h"
#include "tir/schedule/names.h"

namespace ingot::tir {
namespace {

Path scope_of(const Function& function, const std::string& loop) {
  if (loop.empty()) return {};
  Path scope = find_loop(function, loop);
  for (const Stmt& statement : scope) {
    if (is_loop_or_sequence(statement)) continue;
    throw Refusal{scope.back(), fmt::format("the loop {} lies inside a block, branch or definition", loop),
                  "choose a loop that has only loops around it"};
  }
  return scope;
}

/// Inserts `nest` into the body of a scope, just before or after the statement there that holds `anchor`.
void insert(Function& function, const Path& scope, const Use& anchor, bool is_after, const Stmt& nest) {
  const size_t length = scope.size() + (anchor.path[scope.size()].as<Sequence>() ? 2 : 1);
  const Path neighbour(anchor.path.begin(), anchor.path.begin() + static_cast<ptrdiff_t>(length));
  function.body =
      replace(neighbour, is_after ? sequence({neighbour.back(), nest}) : sequence({nest, neighbour.back()}));
}

/// Wraps a block in loops over `spans`, one for each axis. `conditions` may use the axes.
Stmt nest_over(const Function& function, const Path& scope, Block block, std::vector<Span> spans,
               const std::vector<Expr>& conditions) {
  Names names(function);
  Analyzer analyzer = space_of(scope).ranges();
  std::vector<Sweep> loops;
  Substitution bindings;
  for (size_t i = 0; i < spans.size(); ++i) {
    Axis& axis = block.axes[i];
    loops.push_back({names.loop(axis.var.name(), block.name), without_negative_constant(spans[i].extent)});
    // The range of a reduction loop says that it is not empty, which the initialiser cannot count on.
    if (axis.kind == AxisKind::Spatial) analyzer.bind(loops[i].var, loops[i].extent);
    bindings[axis.var] = axis.binding = tidy(spans[i].min + loops[i].var, analyzer);
  }

  std::vector<Expr> guards;
  const auto require = [&](const Expr& condition) {
    const Expr guard = tidy(substitute(condition, bindings), analyzer);
    if (analyzer.can_prove(guard)) return;
    guards.push_back(guard);
    analyzer.assume(guard);
  };
  std::ranges::for_each(conditions, require);
  for (const Axis& axis : axes_of(block, AxisKind::Spatial)) {
    require(axis.var >= 0);
    require(axis.var < axis.extent);
  }
  block.predicate = predicate_of(guards);

  Stmt nest = std::move(block);
  for (size_t i = loops.size(); i-- > 0;) nest = For{loops[i].var, loops[i].extent, nest};
  return nest;
}

std::vector<Span> whole_domain(const Block& block) {
  std::vector<Span> spans;
  for (const Axis& axis : block.axes) spans.push_back({0, axis.extent});
  return spans;
}

/// Shared memory serves all threads of a GPU block, so for its reads the loops over threads count as inner
/// ones.
std::vector<Use> with_threads_inside(std::vector<Use> reads, const Path& scope) {
  if (reads.front().buffer->scope != "shared") return reads;
  for (const Stmt& statement : loops_on(scope)) {
    const For& loop = *statement.as<For>();
    if (loop.kind != LoopKind::Bound || is_bound_to(loop, GpuAxis::Level::Block)) continue;
    const Var thread(loop.var.name());
    for (Use& read : reads) {
      const Path inside{For{thread, loop.extent}, Let{loop.var, thread}};
      read.path.insert(read.path.begin() + std::ssize(scope), inside.begin(), inside.end());
    }
  }
  return reads;
}

/// Narrows a consumer's spans and conditions to the tile that `write` finishes. Returns whether the consumer
/// reads that buffer at any of its own axes; if not, the spans stay as they are.
bool follow(const Use& write, const Path& scope, const Block& consumer, std::vector<Span>& spans,
            std::vector<Expr>& conditions) {
  const auto* producer = write.owner().as<Block>();
  if (!producer) return false;
  const std::vector<Use> reads = uses_in(consumer, write.buffer);
  const std::vector<Axis> produced = axes_of(*producer, AxisKind::Spatial);
  const Tile tile = finished_tile(to_outer_block(write.path), scope);
  Substitution matches;
  std::vector<Sweep> unmatched;
  for (size_t i = 0; i < produced.size(); ++i) {
    const std::optional<size_t> dimension = dimension_of(*producer, produced[i]);
    const auto axis = std::ranges::find_if(consumer.axes, [&](const Axis& candidate) {
      const auto reads_at_it = [&](const Use& read) { return read.indices[*dimension] == candidate.var; };
      return dimension && candidate.kind == AxisKind::Spatial && std::ranges::all_of(reads, reads_at_it) &&
             Analyzer().can_prove(candidate.extent <= produced[i].extent);
    });
    if (axis == consumer.axes.end()) {
      unmatched.push_back({produced[i].var, produced[i].extent});
    } else {
      spans[axis - consumer.axes.begin()] = tile.spans[i];
      matches[produced[i].var] = axis->var;
    }
  }
  conditions.clear();
  for (const Expr& condition : tile.conditions) {
    if (!uses_any(condition, unmatched)) conditions.push_back(substitute(condition, matches));
  }
  return !matches.empty();
}

}  // namespace

void place_producer(Function& function, Block block, const std::string& loop) {
  const Path scope = scope_of(function, loop);
  std::vector<Use> reads;
  for (const Buffer& result : buffers_of(block, Access::Kind::Write)) {
    if (is_temporary(function, result)) reads = other_reads(function, result, {});
  }
  if (reads.empty()) {
    throw Refusal{block, fmt::format("nothing reads the result of {}", block.name),
                  "remove the block from the program"};
  }
  for (const Use& read : reads) check_read_within(read, scope);

  std::vector<Span> spans = whole_domain(block);
  std::vector<Expr> conditions;
  if (!scope.empty()) {
    const std::vector<Use> served = with_threads_inside(reads, scope);
    const Analyzer analyzer = space_of(scope).ranges();
    for (size_t i = 0; i < spans.size(); ++i) {
      const std::optional<size_t> dimension = dimension_of(block, block.axes[i]);
      const std::optional<Span> needed = dimension ? touched_span(served, *dimension, scope) : std::nullopt;
      if (!needed || block.axes[i].kind == AxisKind::Reduce) continue;
      if (!analyzer.can_prove(needed->extent >= spans[i].extent)) spans[i] = *needed;
    }
    conditions = shared_conditions(served, scope);
  }
  insert(function, scope, reads.front(), false,
         nest_over(function, scope, std::move(block), spans, conditions));
}

void place_consumer(Function& function, Block block, const std::string& loop) {
  const Path scope = scope_of(function, loop);
  const std::vector<Buffer> inputs = inputs_of(block);
  std::vector<Use> writes = uses_in(function.body);
  std::erase_if(writes, [&](const Use& use) {
    return !use.writes() || std::ranges::count(inputs, use.buffer) == 0 ||
           !(scope.empty() || passes_through(use.path, scope.back()));
  });
  if (writes.empty()) {
    throw Refusal{scope.back(), fmt::format("nothing in the loop {} writes what {} reads", loop, block.name),
                  "choose a loop of one of its producers"};
  }
  std::vector<Span> spans = whole_domain(block);
  std::vector<Expr> conditions;
  for (auto write = writes.rbegin(); !scope.empty() && write != writes.rend(); ++write) {
    if (follow(*write, scope, block, spans, conditions)) break;
  }
  insert(function, scope, writes.back(), true,
         nest_over(function, scope, std::move(block), spans, conditions));
}

std::string innermost_shared_loop(const Path& path, const std::vector<Use>& uses) {
  Path deepest;
  for (const Use& use : uses) {
    Path shared = shared_loops(path, use.path);
    if (shared.size() > deepest.size()) deepest = std::move(shared);
  }
  return deepest.empty() ? "" : deepest.back().as<For>()->var.name();
}

Buffer add_temporary(Function& function, std::string name, DType dtype, const std::vector<Axis>& axes,
                     std::string scope) {
  Shape shape;
  for (const Axis& axis : axes) {
    if (axis.extent->touches_data) {
      throw Refusal{
          {},
          fmt::format("the extent of {} is read from memory, so {} has no size", axis.var.name(), name),
          "give the axis a size as its extent, and guard the store"};
    }
    shape.push_back(without_negative_constant(axis.extent));
  }
  return function.temporaries.emplace_back(std::move(name), dtype, std::move(shape), std::move(scope));
}

Buffer written_temporary(const Function& function, const Stmt& block) {
  std::vector<Buffer> written = buffers_of(block, Access::Kind::Write);
  std::erase_if(written, [&](const Buffer& buffer) { return !is_temporary(function, buffer); });
  if (written.size() == 1) return written[0];
  throw Refusal{block, fmt::format("{} writes {} temporaries, not one", describe(block), written.size()),
                "the caller decides where a parameter lies; cache_write makes a temporary"};
}

void replace_buffer(Function& function, const Buffer& buffer, const Buffer& replacement,
                    const std::function<std::vector<Expr>(const std::vector<Expr>&)>& remap) {
  function.body = rewrite_accesses(function.body, [&](Access& access) {
    if (access.buffer != buffer) return;
    access.buffer = replacement;
    if (remap) access.indices = remap(access.indices);
  });
  std::replace(function.temporaries.begin(), function.temporaries.end(), buffer, replacement);
}

Expr predicate_of(const std::vector<Expr>& conditions) {
  return conditions.empty() ? Expr() : all_of(conditions);
}

}  // namespace ingot::tir
