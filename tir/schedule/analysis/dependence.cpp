#include "tir/schedule/analysis/dependence.h"

#include <algorithm>
#include <unordered_set>

#include "tir/ir/gpu_axis.h"
#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/determination.h"
#include "tir/schedule/analysis/region.h"
#include "tir/schedule/error.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// The uses of one buffer inside a loop that writes it.
struct Traffic {
  std::vector<Use> uses;
  /// Whether each iteration can have a copy of its own.
  bool is_private = false;
};

std::vector<Traffic> traffic_within(const Function& function, const Stmt& loop) {
  const std::vector<Use> all = uses_in(function.body);
  std::vector<Traffic> result;
  for (const Buffer& buffer : buffers_of(loop, Access::Kind::Write)) {
    Traffic traffic{{}, is_temporary(function, buffer) || allocates(loop, buffer)};
    for (const Use& use : all) {
      if (use.buffer != buffer) continue;
      const bool is_inside = passes_through(use.path, loop);
      traffic.is_private &= is_inside;
      if (is_inside && (use.reads() || use.writes())) traffic.uses.push_back(use);
    }
    result.push_back(std::move(traffic));
  }
  return result;
}

/// The way to the outermost block within `loop` that holds all the uses, provided that it reads only what it
/// writes itself. Then its spatial axes stand for the element. Otherwise the path is empty.
Path sole_block(const std::vector<Use>& uses, const Path& loop) {
  const Path& first = uses.front().path;
  const auto found = std::find_if(first.begin() + std::ssize(loop), first.end(),
                                  [](const Stmt& part) { return part.as<Block>() != nullptr; });
  if (found == first.end()) return {};
  const bool is_promised = found->as<Block>()->annotations.contains(kIndependentAnnotation);
  const bool is_contained = std::ranges::all_of(uses, [&](const Use& use) {
    return passes_through(use.path, *found) && (is_promised || use.writes() || is_read_in_place(use));
  });
  return is_contained ? Path(first.begin(), found + 1) : Path();
}

/// A space whose values are equal in two instances of a block that write the same element.
Space axis_footprint(const Path& path, const std::vector<Use>& uses) {
  const Block& block = *path.back().as<Block>();
  std::vector<Expr> axes;
  for (const Axis& axis : axes_of(block, AxisKind::Spatial)) {
    // Axis kinds are trusted, except where a store plainly ignores the axis.
    const bool is_ignored = std::ranges::any_of(uses, [&](const Use& use) {
      const auto within = std::ranges::find(use.path, path.back().get(), &Stmt::get) + 1;
      const Space space = space_of(Path(within, use.path.end()), use.indices);
      return use.writes() && std::ranges::none_of(
                                 space.values, [&](const Expr& index) { return tir::uses(index, axis.var); });
    });
    if (!is_ignored || axis.extent.is_integer(1) || block.annotations.contains(kIndependentAnnotation))
      axes.push_back(axis.var);
  }
  return space_of(path, axes);
}

/// A space whose values range over every element that the uses touch, and perhaps more.
Space element_footprint(const std::vector<Use>& uses) {
  Path scope = uses.front().path;
  for (const Use& use : uses) scope = shared_loops(scope, use.path);
  Space space = space_of(scope);
  space.inner_branches.clear();
  space.conditions = shared_conditions(uses, scope);
  for (size_t dimension = 0; dimension < uses.front().buffer.rank(); ++dimension) {
    const std::optional<Span> span = touched_span(uses, dimension, scope);
    if (!span) continue;
    const Var offset("offset");
    space.loops.push_back({offset, span->extent});
    space.values.push_back(span->min + offset);
  }
  return space;
}

Dependence dependence_of(const std::vector<Use>& uses, const Path& loop) {
  const size_t depth = loops_on(loop).size() - 1;
  Dependence dependence{uses.front().buffer};
  const Path block = sole_block(uses, loop);
  const Space space = block.empty() ? element_footprint(uses) : axis_footprint(block, uses);
  dependence.loops = undetermined_loops(space, depth);
  if (!block.empty() && is_reduction(*block.back().as<Block>())) dependence.reduction = block.back();
  return dependence;
}

/// Whether lowering combines the iterations of a reduction loop of this kind by itself.
bool can_combine(const Dependence& dependence, const For& loop) {
  if (!dependence.is_reduction_along(loop) || !as_guarded_update(dependence.reduction.as<Block>()->body))
    return false;
  if (loop.kind == LoopKind::Vectorized) return loop.body.get() == dependence.reduction.get();
  return is_bound_to(loop, GpuAxis::Level::Thread);
}

void check_independent(const Function& function, const Path& path) {
  const For& loop = *path.back().as<For>();
  for (const Dependence& dependence : dependences_within(function, path)) {
    if (!dependence.is_carried_by(loop) || can_combine(dependence, loop)) continue;
    const std::string& name = loop.var.name();
    if (dependence.is_reduction_along(loop)) {
      throw Refusal{path.back(),
                    fmt::format("{} is a reduction loop of {}: its iterations update the same elements of {}",
                                name, describe(dependence.reduction), dependence.buffer->name),
                    fmt::format("rfactor({}) gives each iteration a partial result of its own", name)};
    }
    throw Refusal{path.back(),
                  fmt::format("one iteration of {} may write an element of {} that another reads or writes",
                              name, dependence.buffer->name),
                  "keep this loop serial, and choose one whose iterations work on separate elements"};
  }
}

void check_vector_body(const Function& function, const Stmt& statement) {
  const For& loop = *statement.as<For>();
  const auto refuse = [&](const Stmt& culprit, const std::string& contents) {
    throw Refusal{culprit, fmt::format("the vectorized loop {} would hold {}", loop.var.name(), contents),
                  "vectorize a loop further in"};
  };
  visit_paths(statement, [&](const Path& path) {
    if (path.back().as<Call>() || path.back().as<Barrier>() || path.back().as<Wait>())
      refuse(statement, "a call or barrier");
    if (path.back().as<Allocate>()) refuse(statement, "an allocation");
    const auto* inner = path.back().as<For>();
    if (!inner || path.size() == 1) return;
    if (inner->kind != LoopKind::Serial && inner->kind != LoopKind::Unrolled)
      refuse(path.back(), describe(path.back()) + ", which is parallel, vectorized or bound");
    if (uses(space_of(path).loops.back().extent, loop.var))
      refuse(path.back(), describe(path.back()) + ", whose extent differs between the lanes");
  });
  for (const Traffic& traffic : traffic_within(function, statement)) {
    if (traffic.is_private) refuse(statement, "the whole life of " + traffic.uses.front().buffer->name);
  }
}

}  // namespace

bool Dependence::is_carried_by(const For& loop) const { return std::ranges::count(loops, loop.var) != 0; }

bool Dependence::is_reduction_along(const For& loop) const {
  const auto* block = reduction.as<Block>();
  return block && drives(loop, *block, AxisKind::Reduce) && !drives(loop, *block, AxisKind::Spatial);
}

std::vector<Dependence> dependences_within(const Function& function, const Path& path) {
  visit(path.back(), [&](const Stmt& part) {
    if (!part.as<Call>() || part.as<Call>()->effect) return;
    throw Refusal{
        path.back(),
        fmt::format("nothing is known of what the call to {} reads and writes", part.as<Call>()->function),
        "say what it does, with `call f(...) does { ... }`"};
  });
  std::vector<Dependence> dependences;
  for (const Traffic& traffic : traffic_within(function, path.back())) {
    if (!traffic.is_private) dependences.push_back(dependence_of(traffic.uses, path));
  }
  return dependences;
}

void check_loop_kind(const Function& function, const Path& path) {
  const For& loop = *path.back().as<For>();
  if (loop.kind == LoopKind::Serial) return;
  if ((loop.kind == LoopKind::Vectorized || loop.kind == LoopKind::Unrolled) && !loop.extent.is_integer()) {
    throw Refusal{
        path.back(),
        fmt::format("the extent of {} is {}, not a constant", loop.var.name(), to_string(loop.extent)),
        "split it by a constant factor, and use the inner loop"};
  }
  if (loop.kind == LoopKind::Vectorized) check_vector_body(function, path.back());
  if (loop.kind != LoopKind::Unrolled) check_independent(function, path);
}

void check_changed_loops(const Function& before, const Function& after) {
  std::unordered_set<const StmtNode*> unchanged;
  visit(before.body, [&](const Stmt& statement) { unchanged.insert(statement.get()); });
  visit_paths(after.body, [&](const Path& path) {
    if (path.back().as<For>() && !unchanged.contains(path.back().get())) check_loop_kind(after, path);
  });
}

}  // namespace ingot::tir
