// Primitives that move a block into other loops, or into another block.

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"

namespace ingot::tir {
namespace {

/// Checks that the inputs of the block that was at `origin` are ready wherever they are read now.
void check_move(const Function& before, const Function& after, const Path& origin) {
  for (const Buffer& input : inputs_of(origin.back())) {
    check_written_first(before, input);
    check_flow(after, input, is_written_alongside(before, input, origin));
  }
  check_changed_loops(before, after);
}

/// Takes a block out of the program, to be put into the loop `target`.
void take_out(Function& function, const Path& path, const LoopRef& target) {
  const Stmt loop = find_loop(function, target.name).back();
  function.body = replace(path, {});
  if (contains<For>(function.body, [&](const For& each) { return each.var == loop.as<For>()->var; })) return;
  throw Refusal{loop, fmt::format("{} holds nothing but {}", describe(loop), describe(path.back())),
                "choose a loop of the block that it should be computed with"};
}

/// Checks that a block that leaves `origin` for the loops of `scope` is not lost in an empty one.
void check_loops_run(const Path& origin, const Path& scope) {
  const Block& block = *origin.back().as<Block>();
  Analyzer analyzer;
  for (const Axis& axis : axes_of(block, AxisKind::Spatial)) analyzer.bind(axis.var, axis.extent);
  for (const Stmt& statement : loops_on(scope)) {
    const For& loop = *statement.as<For>();
    const bool was_needed = passes_through(origin, statement) && !drives(loop, block, AxisKind::Reduce);
    if (!was_needed && !analyzer.can_prove(loop.extent > 0)) {
      throw Refusal{statement,
                    fmt::format("{} may be empty when {} has work to do", describe(statement), block.name),
                    "choose a loop further out"};
    }
    if (!loop.extent->touches_data) analyzer.bind(loop.var, loop.extent);
  }
}

/// The store of a block that is `result[axes] = value` and nothing more.
Store definition_of(const Stmt& statement) {
  const Block& block = *statement.as<Block>();
  const auto* store = block.body.as<Store>();
  if (store && as_assignment(block.body) && !block.init && !is_reduction(block)) {
    const bool names_all_axes = std::ranges::all_of(
        block.axes, [&](const Axis& axis) { return axis.extent.is_integer(1) || dimension_of(block, axis); });
    if (names_all_axes) return *store;
  }
  throw Refusal{
      statement, fmt::format("{} is not one plain store at its own axes", block.name),
      "a reduction or scatter has to stay a block: move blocks with compute_at or reverse_compute_at"};
}

/// The value that a block which passes `definition_of` gives to one element.
Expr value_at(const Block& block, const std::vector<Expr>& indices) {
  Substitution point;
  for (const Axis& axis : block.axes) {
    const std::optional<size_t> dimension = dimension_of(block, axis);
    point[axis.var] = dimension ? indices[*dimension] : 0;
  }
  return substitute(block.body.as<Store>()->value, point);
}

/// Replaces the loads of a buffer, and drops it from the program.
void dissolve(Function& function, const Buffer& buffer, const ExprRewriter& replacement) {
  check_layout_is_free(function, buffer);
  function.body = rewrite_exprs(function.body, [&](const Expr& expr) {
    return expr.is(Op::Load) && expr.buffer() == buffer ? replacement(expr) : expr;
  });
  function.body = rewrite(function.body, [&](const Stmt& part) {
    return part.as<Prefetch>() && part.as<Prefetch>()->buffer == buffer ? Stmt() : part;
  });
  std::erase(function.temporaries, buffer);
}

/// The last store to anything that a block reads.
Use last_producer(const Function& function, const Stmt& consumer) {
  const std::vector<Buffer> inputs = inputs_of(consumer);
  std::optional<Use> last;
  for (Use& use : uses_in(function.body)) {
    if (use.writes() && use.owner().as<Block>() && std::ranges::count(inputs, use.buffer) != 0)
      last = std::move(use);
  }
  if (last) return *last;
  throw Refusal{consumer, fmt::format("no block writes what {} reads", describe(consumer)),
                "compute_inline merges a block into its consumers instead"};
}

/// The axes of a consumer in terms of those of its producer, whose every element it must read exactly once.
Substitution matching_axes(const Function& function, const Stmt& consumer, const Block& producer) {
  const Store& store = *producer.body.as<Store>();
  const std::vector<Use> reads = other_reads(function, store.buffer, {});
  for (const Use& read : reads) {
    if (read.owner().get() == consumer.get()) continue;
    throw Refusal{read.owner(), fmt::format("{} also reads {}", describe(read.owner()), store.buffer->name),
                  "reverse_compute_at keeps both blocks"};
  }
  const Refusal mismatch{consumer,
                         fmt::format("{} does not read each element of {} exactly once, at its own axes",
                                     describe(consumer), store.buffer->name),
                         fmt::format("compute_inline({}) has no such limit", producer.name)};
  const std::vector<Expr>& indices = reads.front().indices;
  if (std::ranges::count(reads, indices, &Use::indices) != std::ssize(reads)) throw mismatch;
  Substitution axes;
  std::vector<Axis> unmatched = consumer.as<Block>()->axes;
  for (const Axis& produced : producer.axes) {
    if (produced.extent.is_integer(1)) continue;
    const Expr& index = indices[*dimension_of(producer, produced)];
    const auto axis = std::ranges::find_if(unmatched, [&](const Axis& each) { return each.var == index; });
    if (axis == unmatched.end() || !Analyzer().can_prove_equal(axis->extent, produced.extent)) throw mismatch;
    axes[axis->var] = produced.var;
    unmatched.erase(axis);
  }
  for (const Axis& axis : unmatched) {
    if (!axis.extent.is_integer(1)) throw mismatch;
    axes[axis.var] = 0;
  }
  return axes;
}

}  // namespace

void Schedule::compute_at(const BlockRef& block, const LoopRef& loop) {
  apply({"compute_at", {block.name, loop.name}}, [&](Function& function, Step&) {
    const Path path = find_regular(block);
    temporary_result_of(function, path);
    take_out(function, path, loop);
    place_producer(function, *path.back().as<Block>(), loop.name);
    check_move(function_, function, path);
  });
}

void Schedule::reverse_compute_at(const BlockRef& block, const LoopRef& loop) {
  apply({"reverse_compute_at", {block.name, loop.name}}, [&](Function& function, Step&) {
    const Path path = find_regular(block);
    for (const BlockRef& producer : producers(block)) find_regular(producer);
    const Buffer result = result_of(function, path);
    take_out(function, path, loop);
    place_consumer(function, *path.back().as<Block>(), loop.name);
    check_loops_run(path, find_loop(function_, loop.name));
    check_move(function_, function, path);
    check_flow(function, result, false);
  });
}

void Schedule::compute_inline(const BlockRef& block) {
  apply({"compute_inline", {block.name}}, [&](Function& function, Step&) {
    const Path path = find_regular(block);
    const Buffer result = temporary_result_of(function, path);
    definition_of(path.back());
    function.body = replace(path, {});
    dissolve(function, result,
             [&](const Expr& load) { return value_at(*path.back().as<Block>(), load.operands()); });
    check_move(function_, function, path);
  });
}

void Schedule::reverse_compute_inline(const BlockRef& block) {
  apply({"reverse_compute_inline", {block.name}}, [&](Function& function, Step&) {
    const Path path = find_regular(block);
    const Block& consumer = *path.back().as<Block>();
    const Buffer result = result_of(function, path);
    if (is_reduction(consumer) || consumer.init || !as_assignment(consumer.body)) {
      throw Refusal{path.back(), fmt::format("{} is not one store", block.name),
                    "reverse_compute_at keeps both blocks"};
    }
    Block producer = *last_producer(function, path.back()).owner().as<Block>();
    const Path origin = find_regular({producer.name});
    const Buffer link = temporary_result_of(function, origin);
    const Expr value = definition_of(origin.back()).value;
    producer.body = substitute(consumer.body, matching_axes(function, path.back(), producer));

    function.body = replace(path, {});
    function.body = replace(find_block(function, producer.name), producer);
    dissolve(function, link, [&](const Expr&) { return value; });
    check_move(function_, function, path);
    check_flow(function, result, false);
  });
}

}  // namespace ingot::tir
