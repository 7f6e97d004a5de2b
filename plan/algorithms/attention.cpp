// Attention with an online softmax. The keys are cut into tiles. For each query, a tile gives its peak score,
// the total of its weights relative to that peak, and the values summed by those weights. These three
// combine, tile by tile, into those of the whole row. So no more than a tile's scores are ever held, and
// tiles can go to different tasks.
//
// The stages are the same everywhere. What differs is how the two products are made, and the schedule.

#include "graph/ops/attention.h"

#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/gemm.h"
#include "plan/algorithms/online_softmax.h"
#include "plan/cpu/cpu_rules.h"
#include "plan/cpu/product.h"
#include "plan/gpu/gpu_rules.h"
#include "plan/gpu/product.h"
#include "plan/precision/rounded_product.h"

namespace ingot::plan {
namespace {

using Elements = graph::Attention::Elements;

/// On a CPU, a few rows of this many scores stay in the first-level cache.
constexpr int64_t kKeysInTile = 256;

StageRef sum_plainly(Draft& draft, const Contraction& contraction) {
  return draft.reduce("sum", contraction.shape(), Reducer::Sum, contraction.depth(),
                      [&](const Indices& at, const Indices& k) {
                        return contraction.multiply(contraction.left_at(at, k),
                                                    contraction.right_at(batch_of(at), k, at.back()));
                      });
}

/// Has each iteration of `queries` combine its tiles. Returns the loop in which one tile's part is needed.
LoopRef attach_combining(Planner& planner, const OnlineSoftmax& stages, const LoopRef& queries) {
  if (!stages.combined) return queries;
  planner.attach(stages.combined, queries, "local");
  const Loops tiles = planner.loops_of(stages.combined.reduced);
  planner.reorder(tiles + planner.loops_of(stages.combined.spatial));
  return tiles.front();
}

void vectorize_columns(Planner& planner, const std::vector<StageRef>& stages) {
  for (const StageRef& stage : stages) {
    if (stage) planner.vectorize_by(planner.loop(stage.n()), planner.lanes(stage), Tail::Peel);
  }
}

void vectorize_softmax(Planner& planner, const OnlineSoftmax& stages) {
  for (const StageRef& stage : {stages.peak, stages.weights, stages.total})
    vectorize_row(planner, planner.block(stage), stages.peak.spatial.size());
}

double work_for_query(const Elements& of, const Target& target) {
  return static_cast<double>(ample_estimate(of.tokens) * ample_estimate(of.depth + of.width)) /
         target.lanes(DType::F32);
}

/// Judges by a product of the same sizes as a tile's scores.
Precision precision_of_scores(Draft& draft, const Elements& of, const KeyTiles& tiles) {
  const DType dtype = graph::accumulator_of(of.dtype);
  const Buffer left("left", dtype, {of.queries, of.depth});
  const Buffer right("right", dtype, {of.depth, tiles.keys});
  const Contraction scores = contraction_of(
      {of.queries, tiles.keys}, of.depth,
      [&](const Indices& at, const Indices& k) { return left({at[0], k[0]}) * right({k[0], at[1]}); });
  return choose_precision(draft, scores, [&] {
    return choose_tile(draft.target, dtype, of.queries, of.depth, tiles.keys).cycles;
  });
}

/// Many queries on a CPU. The keys and values are packed once, and then a register tile of queries at a time
/// meets them.
Algorithm for_prompt(Draft& draft, const Elements& of) {
  const DType dtype = graph::accumulator_of(of.dtype);
  Knobs& knobs = draft.kernel.knobs();
  const int64_t most_keys = knobs.choose(
      "algorithm.keys", kKeysInTile, doublings(64, std::min<int64_t>(2 * ample_estimate(of.tokens), 1024)));
  const KeyTiles tiles = equal_key_tiles(draft, of, most_keys);
  const auto panel_for = [&](const std::string& knob, const Expr& depth, const Expr& columns) {
    return choose_panel(knobs, knob, choose_tile(draft.target, dtype, of.queries, depth, columns).columns,
                        draft.target, dtype, columns);
  };
  const std::array panels{panel_for("algorithm.key_panel", of.depth, tiles.keys),
                          panel_for("algorithm.value_panel", tiles.keys, of.width)};
  const int64_t rows = choose_tile_for_panel(draft.target, dtype, of.queries, std::ranges::max(panels)).rows;

  const Precision precision = draft.node.leeway ? precision_of_scores(draft, of, tiles) : Precision::Float32;

  std::vector<PanelProduct> products;
  std::vector<OperandSchedule> operands;
  const auto multiply = [&](const Contraction& contraction) {
    const int64_t panel = panels[products.size()];
    // Values that shared a scale would let a masked key spoil the others. Scaling the weights would also cost
    // what it saved.
    if (precision == Precision::Float32 || (precision == Precision::Int16 && !products.empty())) {
      const Panels packed = pack_right(draft, contraction, panel);
      operands.emplace_back([=](Planner& planner, const auto&) { schedule_packing(planner, packed); });
      return products.emplace_back(sum_panels(draft, contraction, packed)).sum;
    }
    const RoundedProduct rounded(draft, contraction, precision, panel);
    operands.emplace_back(std::bind_front(&RoundedProduct::schedule_operands, rounded));
    return products.emplace_back(rounded.product).whole();
  };
  const OnlineSoftmax stages(draft, of, {.tiles = tiles, .queries_that_skip = rows, .multiply = multiply});
  const double work = work_for_query(of, draft.target) * static_cast<double>(rows);

  const auto schedule = [=](Planner& planner, Tiling& tiling) {
    Tile tile = one_of_each(stages.result.batch());
    tile.emplace_back(stages.result.m(), rows);
    const LoopRef keys = attach_combining(planner, stages, tiling.cut(tile).back());
    planner.attach(stages.part, keys);
    tile_product(planner, products.back(), stages.part, rows, TileOrder::RowsOutside);
    operands.back()(planner, keys);
    for (const StageRef& stage : {stages.total, stages.weights, stages.peak, stages.scores})
      planner.attach(stage, keys);
    planner.annotate(
        tile_product(planner, products.front(), stages.scores, rows, TileOrder::RowsOutside).panels,
        kPeelAnnotation, "true");
    operands.front()(planner, keys);

    vectorize_softmax(planner, stages);
    vectorize_columns(planner, {stages.combined, stages.result});
    for (const StageRef& stage : {stages.weights, stages.scores})
      planner.storage_align(planner.block(stage), planner.position(stage.m()), planner.lanes(stage), 0);
    tiling.share_out({}, work);
  };
  return {.name = "attention", .result = stages.result, .schedule = schedule, .precision = precision};
}

/// Sums each score in one vector, and then across its lanes. Returns the loop over the keys.
LoopRef sum_in_lanes(Planner& planner, const StageRef& sum) {
  constexpr int64_t kMostVectors = 32;
  const BlockRef block = planner.block(sum);
  const int64_t lanes = planner.lanes(block);
  const LoopRef keys = planner.loop(sum.n());
  const Expr length = planner.extent(sum.reduced.front());
  if (!length.is_integer() || length.integer() % lanes != 0 || length.integer() > kMostVectors * lanes) {
    vectorize_row(planner, block, sum.spatial.size());
    return keys;
  }
  const BlockRef partial = planner.rfactor(planner.split(planner.loop(sum.reduced.front()), lanes).second);
  Loops across = planner.loops(block);
  planner.vectorize(across.back());
  across.pop_back();
  planner.attach(partial, across.back(), "local");
  const StageRef by_lane(planner.get(partial));
  planner.reorder(planner.loops_of({by_lane.reduced.front(), by_lane.n()}));
  planner.unroll(planner.loop(by_lane.reduced.front()));
  planner.vectorize(planner.loop(by_lane.n()));
  return across.back();
}

/// A few queries, which read the keys and values where they lie. Each tile of each head is a task, and a
/// second phase combines them.
Algorithm for_step(Draft& draft, const Elements& of) {
  std::vector<StageRef> sums;
  const OnlineSoftmax stages(
      draft, of,
      {.tiles = equal_key_tiles(draft, of, kKeysInTile), .multiply = [&](const Contraction& contraction) {
         return sums.emplace_back(sum_plainly(draft, contraction));
       }});
  const auto on_gpu = [=](Planner& planner, Tiling&) {
    attach_combining(planner, stages, planner.loop(stages.result.n()));
    gpu::spread(planner, planner.loops_of(stages.result.spatial), gpu::kUsualThreads);
  };
  const auto on_cpu = [=, work = work_for_query(of, draft.target)](Planner& planner, Tiling& tiling) {
    const LoopRef query = planner.loop(stages.scores.m());
    const Loops tasks = planner.loops_of(stages.scores.batch()) + Loops{query};
    const StageRef& weighted = sums.back();
    planner.mark_done(planner.block(stages.scores));
    for (const StageRef& stage : {stages.peak, stages.weights, stages.total, weighted, stages.part})
      planner.attach_after(stage, query);
    planner.set_scope(planner.block(weighted), "local");
    planner.attach(sums.front(), query);

    // Peeling gives the cached tokens and the new ones a loop each.
    planner.annotate(sum_in_lanes(planner, sums.front()), kPeelAnnotation, "true");
    const LoopRef token = planner.loop(weighted.reduced.front());
    planner.reorder({token, planner.loop(weighted.n())});
    planner.annotate(token, kPeelAnnotation, "true");
    const LoopRef vectors = planner.vectorize_by(planner.loop(weighted.n()), planner.lanes(weighted));
    constexpr int64_t kMostVectors = 32;
    if (const Expr count = planner.extent(vectors); count.is_integer() && count.integer() <= kMostVectors)
      planner.unroll(vectors);
    vectorize_softmax(planner, stages);
    parallelize(planner, tasks, work);

    tiling.cut(one_of_each(stages.result.batch()));
    attach_combining(planner, stages, planner.loop(stages.result.m()));
    vectorize_columns(planner, {stages.scores, stages.part, stages.combined, stages.result});
    tiling.share_out({}, static_cast<double>(ample_estimate(planner.extent(stages.result.n()))));
  };
  Algorithm algorithm{"attention step", stages.result, on_cpu, std::nullopt, "attention_step"};
  if (draft.target.gpu) algorithm.schedule = on_gpu;
  return algorithm;
}

/// Many queries on a GPU. A block of threads takes a tile of queries through all the keys. The scores of one
/// tile lie in shared memory, and each thread combines its own box of the result in registers.
Algorithm for_gpu(Draft& draft, const Elements& of) {
  // What the operands of each product may take, beside the scores.
  constexpr int64_t kOperandBytes = 14 << 10;
  const bool is_wide = bytes_of(of.dtype) > 4;
  const int64_t keys =
      draft.kernel.knobs().choose("algorithm.keys", is_wide ? 32 : 64, doublings(32, is_wide ? 32 : 64));
  std::vector<gpu::Product> products;
  const OnlineSoftmax stages(draft, of,
                             {.tiles = {draft.definition.size(ceil_div(of.tokens, keys)), keys},
                              .stores_parts = false,
                              .multiply = [&](const Contraction& contraction) {
                                return products.emplace_back(gpu::sum_operands(draft, contraction)).sum;
                              }});
  // Fewer queries to a block, if that is what it takes to give every multiprocessor one.
  const bool are_many =
      estimate(simplify(product(of.heads) * of.queries)) >= 64 * draft.target.gpu->multiprocessors;
  const int64_t columns = ample_estimate(of.width) <= 32 ? 32 : 64;

  return {"attention", stages.result, [=](Planner& planner, Tiling&) {
            const int64_t queries = planner.knobs().choose(
                "gpu_attention.queries", are_many && !is_wide ? 64 : 32, doublings(16, is_wide ? 32 : 64));
            const std::array tiles{
                usual_product_tile(planner, products.front(), {queries, keys}, kOperandBytes),
                usual_product_tile(planner, products.back(), {queries, columns}, kOperandBytes)};
            pad_product(planner, products.front(), tiles.front());
            for (const Var& query : {stages.scores.m(), stages.peak.n(), stages.total.n()})
              planner.pad(query, queries);
            pad_product(planner, products.back(), tiles.back());

            LoopRef in_tile;
            const Loops blocks = tile_product(
                planner, products.back(), stages.result, tiles.back(),
                [&](const LoopRef& thread) { return in_tile = attach_combining(planner, stages, thread); });
            planner.unroll_all(planner.loops_of({stages.combined.m(), stages.combined.n()}));
            for (const StageRef& stage : {stages.total, stages.peak, stages.scores})
              planner.attach(stage, in_tile, "shared");
            for (const StageRef& stage : {stages.total, stages.peak})
              planner.bind(planner.loop(stage.n()), "threadIdx.x");
            tile_product(planner, products.front(), stages.scores, tiles.front());

            const auto for_each_operand = [&](auto step) {
              for (size_t i = 0; i < 4; ++i) step(planner, products[i / 2], i % 2, tiles[i / 2]);
            };
            for_each_operand(gpu::fetch_together);
            gpu::bind_blocks(planner, blocks);
            for_each_operand(gpu::arrange_operand);
            // Each thread walks a row of scores, so an odd stride keeps the threads in different banks.
            planner.storage_align(planner.block(stages.scores), planner.position(stages.scores.m()), 2, 1);
          }};
}

}  // namespace

std::optional<Algorithm> attention(Draft& draft) {
  // Up to here, packing a cache would take longer than the queries do without it.
  constexpr int64_t kFewQueries = 8;
  const auto* op = draft.node.as<graph::Attention>();
  if (op == nullptr) return std::nullopt;
  const Elements of(*op, draft.definition);
  if (simplify(product(joined(of.heads, {of.queries, of.tokens, of.depth, of.width}))).is_integer(0))
    return std::nullopt;
  // An encoder's queries are its keys, and are never few beside those.
  const bool may_step = op->cached_tokens || (!draft.target.gpu && of.queries != of.tokens);
  if (may_step && draft.is_few(of.queries, kFewQueries)) return for_step(draft, of);
  return draft.target.gpu ? for_gpu(draft, of) : for_prompt(draft, of);
}

}  // namespace ingot::plan
