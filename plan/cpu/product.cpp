#include "plan/cpu/product.h"

#include <algorithm>
#include <numeric>

namespace ingot::plan {
namespace {

/// The elements in a cache line.
int64_t line_of(const Buffer& buffer) { return 64 / bytes_of(buffer->dtype); }

/// Joins the innermost loops of the depth where memory allows. A long one of small steps is unrolled, which
/// spares the counters and most prefetches. A short one is a window's row: LLVM would keep the elements that
/// neighbouring windows share in registers, and spill the sums.
void arrange_depth(Planner& planner, const Block& sum, ProductLoops& loops) {
  Loops& depth = loops.depth;
  if (const size_t unrolled = loops.product.unrolled_axes; unrolled > 0) {
    for (size_t i = 0; i < unrolled; ++i, depth.pop_back()) planner.unroll(depth.back());
    return;
  }
  while (depth.size() > 1 && are_collapsible(sum, spatial_rank(sum) + depth.size() - 2, sum.axes.size())) {
    const LoopRef inner = depth.back();
    depth.pop_back();
    depth.back() = planner.fuse({depth.back(), inner});
  }
  const Expr steps = planner.extent(depth.back());
  constexpr int64_t kLongLoop = 16;
  std::vector<int64_t> factors{1, 2, 3, 4, 8};
  std::erase_if(factors,
                [&](int64_t factor) { return !steps.is_integer() || steps.integer() % factor != 0; });
  // LLVM would regroup a sum of integers, and run out of registers.
  const bool is_long =
      steps.is_integer() && steps.integer() >= kLongLoop && runtime::is_float(output_of(sum)->dtype);
  // Beside so many multiply-adds the counters cost nothing, and prefetches do better spread out.
  constexpr int64_t kBusyStep = 16;
  const bool is_busy =
      loops.rows * tiles_in(loops.product.panel, planner.lanes(loops.product.sum)) >= kBusyStep;
  loops.unroll = planner.knobs().choose("product.unroll",
                                        is_long && !is_busy ? std::gcd(steps.integer(), 4) : 1, factors);
  if (loops.unroll == 1) return;
  const auto [groups, step] = planner.split(depth.back(), loops.unroll);
  planner.unroll(step);
  planner.annotate(step, hint::kOnlyUnguarded, "true");
  depth.back() = groups;
}

/// The values of a block's axes at the first iteration of the loops within `loop`.
Substitution first_point(const Planner& planner, const BlockRef& block, const LoopRef& loop) {
  const Loops around = planner.loops(block);
  Substitution first;
  for (auto inner = std::ranges::find(around, loop) + 1; inner != around.end(); ++inner)
    first[planner.get(*inner).var] = 0;
  Substitution point;
  for (const Axis& axis : planner.get(block).axes)
    point[axis.var] = simplify(substitute(axis.binding, first));
  return point;
}

}  // namespace

PanelProduct sum_panels(Draft& draft, const Shape& shape, const Shape& depth, int64_t panel,
                        const std::function<Guarded(const Indices&, const Indices&)>& term) {
  const StageRef sum = draft.reduce("sum", shape, Reducer::Sum, depth, term);
  // The inner loop has no time for any arithmetic but its own.
  draft.definition.latest().reads_per_element = 2;
  return {sum, panel};
}

PanelProduct sum_panels(Draft& draft, const Contraction& contraction, const Panels& right) {
  return sum_panels(
      draft, contraction.shape(), contraction.depth(), right.width, [&](const Indices& at, const Indices& k) {
        return Guarded(contraction.multiply(contraction.left_at(at, k), right(batch_of(at), k, at.back())),
                       contraction.guard_at(at));
      });
}

int64_t choose_tile_rows(Planner& planner, const PanelProduct& product) {
  constexpr int64_t kMostRows = 16;
  const Expr rows = planner.extent(product.sum.m());
  const DType dtype = product.sum.buffer->dtype;
  Target target = planner.target();
  target.vector_registers -= static_cast<int>(product.extra_registers);
  const int64_t most =
      std::min({kMostRows, ample_estimate(rows), most_tile_rows(target, dtype, product.panel)});
  std::vector<int64_t> heights = up_to(most);
  std::erase_if(heights, [&](int64_t height) { return 2 * height < most; });
  return planner.knobs().choose("product.rows",
                                choose_tile_for_panel(target, dtype, rows, product.panel).rows, heights);
}

ProductLoops tile_product(Planner& planner, const PanelProduct& product, const StageRef& consumer,
                          int64_t tile_rows, TileOrder order) {
  const StageRef& sum = product.sum;
  const Block definition = planner.get(planner.block(sum));
  const int64_t lanes = planner.lanes(sum);
  // The last panel is padded, so it is computed in full and only its stores are guarded.
  planner.pad(sum.n(), product.panel);
  if (product.total) planner.pad(product.total.n(), product.panel);

  ProductLoops loops{product, tile_rows, planner.cut(consumer.m(), tile_rows),
                     planner.cut(consumer.n(), product.panel)};
  const Loops tiles = order == TileOrder::PanelsOutside ? Loops{loops.panels, loops.row_tiles}
                                                        : Loops{loops.row_tiles, loops.panels};
  loops.tile = tiles.back();
  planner.reorder(tiles + planner.loops_of({consumer.m(), consumer.n()}));
  const auto reduce_within = [&](const StageRef& stage, const LoopRef& loop) {
    planner.attach(stage, loop, "local");
    Loops reduced = planner.loops_of(stage.reduced);
    planner.reorder(reduced + planner.loops_of({stage.m(), stage.n()}));
    return reduced;
  };
  if (product.total) loops.parts = reduce_within(product.total, loops.tile);
  loops.depth = reduce_within(sum, product.total ? loops.parts.back() : loops.tile);

  const bool is_heavy = work_of(planner.get(planner.block(consumer))) > 12;
  const bool wide = is_heavy && planner.knobs().toggle("product.wide_epilogue", false);
  const bool rolled = is_heavy && planner.knobs().toggle("product.rolled_epilogue", false);
  planner.unroll(planner.vectorize_by(planner.loop(consumer.n()), wide ? product.panel : lanes));
  if (!rolled) planner.unroll(planner.loop(consumer.m()));

  // Whole vectors, and the rest unrolled, so that the sums can live in registers.
  for (const StageRef& stage : {product.total, sum}) {
    if (stage)
      planner.unroll_all({planner.loop(stage.m()), planner.vectorize_by(planner.loop(stage.n()), lanes)});
  }
  arrange_depth(planner, definition, loops);
  // Whole tiles get an inner loop with no test of the row. Lowering moves the initialiser out in front of it.
  planner.annotate((loops.parts + loops.depth).front(), hint::kUnswitch, "true");
  return loops;
}

std::vector<Access> first_of_strips(const Planner& planner, const PanelProduct& product,
                                    const LoopRef& loop) {
  const BlockRef block = planner.block(product.sum);
  // Quantized weights come with far smaller operands, such as their zero points.
  const Access load = std::ranges::max(
      loads_along(planner.get(block), product.sum.n()), {},
      [](const Access& each) { return estimate(simplify(tir::product(each.buffer->shape))); });
  const Expr& stored = load.buffer->shape.back();
  const int64_t strip = stored.is_integer(kStripColumns) ? kStripColumns : product.panel;
  Substitution point = first_point(planner, block, loop);
  std::vector<Access> starts;
  for (int64_t column = 0; column < product.panel; column += strip) {
    starts.push_back(load);
    starts.back().indices = simplify(substitute(load.indices, point));
    starts.back().indices.back() = 0;
    point[product.sum.n()] = point.at(product.sum.n()) + strip;
  }
  return starts;
}

void prefetch_next_panel(Planner& planner, const ProductLoops& loops, const Expr& distance) {
  const std::vector<Access> starts = first_of_strips(planner, loops.product, loops.tile);
  const int64_t per_step = loops.product.panel / std::ssize(starts) * loops.unroll;
  const Expr share = simplify(ceil_div(per_step, planner.extent(loops.row_tiles)));
  Expr step = planner.get(loops.row_tiles).var;
  for (const LoopRef& loop : loops.parts + loops.depth)
    step = step * planner.extent(loop) + planner.get(loop).var;
  // If only a run can tell, there are prefetches enough for two tiles. One has the hardware's help.
  const int64_t most = share.is_integer() ? share.integer() : per_step / 2;
  for (const Access& start : starts) {
    const int64_t lines = tiles_in(most, line_of(start.buffer));
    for (int64_t line = 0; line < lines; ++line) {
      Indices indices = start.indices;
      indices.back() = distance + step * share + floor_div(share * line, lines);
      planner.prefetch(loops.depth.back(), start.buffer->name, indices);
    }
  }
}

void prefetch_next_rows(Planner& planner, const ProductLoops& loops, const StageRef& stage,
                        const LoopRef& rows) {
  if (!planner.has(stage)) return;
  const BlockRef block = planner.block(stage);
  const Block definition = planner.get(block);
  const Var& row = stage.spatial[loops.product.whole().batch().size()];
  Expr step = planner.get(loops.panels).var;
  Expr steps = planner.extent(loops.panels);
  for (const LoopRef& loop : loops.parts + loops.depth) {
    step = step * planner.extent(loop) + planner.get(loop).var;
    steps = simplify(steps * planner.extent(loop));
  }
  const Substitution corner = first_point(planner, block, rows);
  for (const Access& load : loads_along(definition, row)) {
    if (std::ranges::count(planner.function().parameters, load.buffer) == 0) continue;
    const std::optional<Expr> stride = stride_of(load, definition, planner.position(row));
    const bool is_dense = stride && stride->is_integer() && *stride == load.buffer->shape.back();
    if (!is_dense || !steps.is_integer() ||
        std::ranges::any_of(load.indices, [](const Expr& index) { return index->touches_data; }))
      continue;
    const int64_t tile = loops.rows * stride->integer();
    const int64_t share = tiles_in(tile, steps.integer());
    const int64_t lines = tiles_in(share, line_of(load.buffer));
    for (int64_t line = 0; line < lines; ++line) {
      Indices indices = simplify(substitute(load.indices, corner));
      indices.back() = tile + step * share + share * line / lines;
      planner.prefetch(loops.depth.back(), load.buffer->name, indices);
    }
  }
}

void prefetch_ahead(Planner& planner, const PanelProduct& product, const LoopRef& step, int64_t usual_bytes) {
  const int64_t distance = planner.knobs().choose("gemv.prefetch", usual_bytes, {0, 2048, 4096, 8192});
  if (distance == 0) return;
  std::vector<Access> strips = first_of_strips(planner, product, step);
  for (Access& weights : strips) {
    const int64_t ahead = distance / std::ssize(strips) / bytes_of(weights.buffer->dtype);
    for (int64_t column = 0; column < product.panel / std::ssize(strips); column += line_of(weights.buffer)) {
      weights.indices.back() = ahead + column;
      planner.prefetch(step, weights.buffer->name, weights.indices);
    }
  }
}

void prefetch_epilogue(Planner& planner, const ProductLoops& loops, const StageRef& consumer) {
  const BlockRef block = planner.block(consumer);
  const Block epilogue = planner.get(block);
  const Substitution corner = first_point(planner, block, loops.tile);
  std::vector<Access> accesses = loads_along(epilogue, consumer.m());
  accesses.push_back(accesses_of(epilogue.body).back());
  std::vector<Buffer> done = planner.function().temporaries;
  for (const Access& access : accesses) {
    if (std::ranges::count(done, access.buffer) != 0 ||
        std::ranges::any_of(access.indices, [](const Expr& index) { return index->touches_data; }))
      continue;
    done.push_back(access.buffer);
    for (int64_t row = 0; row < loops.rows; ++row) {
      for (int64_t column = 0; column < loops.product.panel; column += line_of(access.buffer)) {
        Substitution point = corner;
        point[consumer.m()] = corner.at(consumer.m()) + row;
        point[consumer.n()] = corner.at(consumer.n()) + column;
        planner.prefetch(loops.tile, access.buffer->name, simplify(substitute(access.indices, point)));
      }
    }
  }
}

}  // namespace ingot::plan
