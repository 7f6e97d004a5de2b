// A GPU block computes a tile of sums, and each of its threads a dense box of those, in registers. For each
// step through the depth, the threads fetch a tile of each operand into shared memory. A convolution is the
// same: its left operand is worked out from the image as it is fetched.
//
// On tensor cores the schedule has the same shape, with the threads of a warp laid out as `mma` wants them.
// It holds for any order of rows and columns, so a thread's box can stay dense and its stores wide.

#include "plan/gpu/product.h"

#include <algorithm>

#include "plan/gpu/gpu_rules.h"
#include "tir/ir/hints.h"

namespace ingot::plan::gpu {
namespace {

/// The width of all banks together.
constexpr int64_t kBankBytes = 128;

/// How many steps of the depth one instruction takes, other than an `mma`: four bytes for `dp4a`.
int64_t dot_length(const Product& product) { return bytes_of(product.dtype) == 1 ? 4 : 1; }
int64_t vector_length(const Product& product) { return kPieceBytes / bytes_of(product.dtype); }

/// Each thread reads its part of a tile into registers once, for all the products that need it.
void read_into_registers(Planner& planner, const Product& product, size_t side, const LoopRef& loop) {
  const BlockRef copy =
      planner.cache_read(planner.block(product.sum), product.operands[side].buffer->name, "local");
  planner.attach(copy, loop);
  const StageRef tile(planner.get(copy));
  planner.unroll(
      planner.vectorize_by(planner.fuse(planner.loops_of({tile.m(), tile.n()})), vector_length(product)));
}

/// Computes the sums of one thread, which have been attached to it.
void sum_tiles(Planner& planner, const Product& product, const ProductTile& tile, const LoopRef& threads) {
  const Var& depth = product.sum.reduced.front();
  const LoopRef row = planner.loop(product.sum.m());
  const LoopRef column = planner.loop(product.sum.n());
  const LoopRef steps = planner.cut(depth, tile.depth);
  // The fragments of two `mma` at a time are in registers.
  const int64_t run =
      tile.mma_depth > 0 ? std::min(tile.depth, 64 / bytes_of(product.dtype)) : dot_length(product);
  const LoopRef runs = planner.cut(depth, run);
  const LoopRef k = planner.loop(depth);
  planner.reorder(run > 1 && tile.mma_depth == 0 ? Loops{steps, runs, row, column, k}
                                                 : Loops{steps, runs, k, row, column});
  if (tile.mma_depth == 0) {
    for (size_t side = 0; side < 2; ++side) read_into_registers(planner, product, side, runs);
  }

  planner.bind(threads, "threadIdx.x");
  for (const StageRef& operand : product.operands) planner.attach(operand, steps, "shared");
  if (tile.mma_depth > 0) {
    planner.unroll_all({runs, row, column});
    planner.annotate(k, hint::kTensorCores, std::to_string(tile.mma_depth));
  } else {
    planner.unroll_all({run > 1 ? column : runs, row});
    planner.vectorize(run > 1 ? k : column);
  }
  if (tile.stages == 1) return;
  if (planner.target().gpu->has_async_copies()) {
    planner.pipeline(steps, tile.stages);
  } else {
    planner.annotate(steps, hint::kDoubleBuffer, "true");
  }
}

}  // namespace

Product sum_operands(Draft& draft, const Contraction& contraction, int64_t parts) {
  Shape shape = contraction.shape();
  if (parts > 1) shape.insert(shape.end() - 2, parts);
  const Expr length = draft.definition.size(product(contraction.depth()));
  const DType dtype = contraction.right.dtype();
  // A whole, constant depth gets the least step that every schedule can take. Others get a good one.
  const int64_t step =
      std::max<int64_t>(32 / bytes_of(dtype), 8) * (length.is_integer() && parts == 1 ? 1 : 2);
  const Expr padded = draft.definition.size(ceil_div(length, step * parts) * step);
  const bool is_whole = simplify(padded * parts) == length;

  const auto operand = [&](const std::string& name, const Expr& extent, const auto& element) {
    const StageRef stage =
        draft.copy(name, joined(batch_of(shape), {extent, padded}), [&](const Indices& at) {
          Indices batch = batch_of(at);
          const Expr k = parts > 1 ? batch.back() * padded + at.back() : at.back();
          if (parts > 1) batch.pop_back();
          const Expr value = element(batch, unflatten_index(k, contraction.depth()), rows_of(at));
          return is_whole ? value : if_else(k < length, value, like(value, 0));
        });
    draft.definition.latest().keeps_dtype = true;
    return stage;
  };
  const StageRef left =
      operand("left", rows_of(shape), [&](const Indices& batch, const Indices& k, const Expr& row) {
        return contraction.left_at(joined(batch, {row, 0}), k);
      });
  // Windows overlap, so what leads up to an image is better done once than in every fetch. That is not so for
  // the few channels of a photograph, which make no vector either way.
  constexpr int64_t kFewestChannels = 16;
  if (contraction.k.size() > 1 && ample_estimate(contraction.depth().back()) >= kFewestChannels)
    draft.definition.latest().reads_per_element = 0;
  const StageRef right =
      operand("right", shape.back(), std::bind_front(&Contraction::right_at, &contraction));
  for (const StageRef& stage : {left, right}) draft.keep_for_run_time(stage);

  const StageRef sum =
      draft.reduce("sum", shape, Reducer::Sum, {padded}, [&](const Indices& at, const Indices& k) {
        return contraction.multiply(left(joined(batch_of(at), {rows_of(at), k[0]})),
                                    right(joined(batch_of(at), {at.back(), k[0]})));
      });
  return {{left, right}, sum, dtype};
}

void pad_product(Planner& planner, const Product& product, const ProductTile& tile) {
  for (size_t side = 0; side < 2; ++side) {
    planner.pad(product.operands[side].m(), tile.block[side]);
    planner.pad(Product::axis(product.sum, side), tile.block[side]);
  }
}

Loops tile_product(Planner& planner, const Product& product, const StageRef& consumer,
                   const ProductTile& tile, const std::function<LoopRef(const LoopRef&)>& place) {
  const Block result = planner.get(planner.block(consumer));
  Loops tiles = planner.loops_of(consumer.batch());
  Loops threads;
  for (size_t side = 0; side < 2; ++side) {
    tiles.push_back(planner.cut(Product::axis(consumer, side), tile.block[side]));
    threads.push_back(planner.cut(Product::axis(consumer, side), tile.thread[side]));
  }
  if (tile.mma_depth > 0) {
    const auto [warp_row, group] = planner.split(threads.front(), 8);
    const auto [warp_column, member] = planner.split(threads.back(), 4);
    threads = {warp_row, warp_column, group, member};
  } else if (tile.rows_first) {
    std::ranges::reverse(threads);
  }
  Loops box = planner.loops_of({consumer.m(), consumer.n()});
  if (first_step(result, planner.position(consumer.m()), Access::Kind::Write) == 1) std::ranges::reverse(box);
  planner.reorder(tiles + threads + box);

  // The sums come to the thread before its loops are fused, while their indices are plain.
  planner.attach(product.sum, place(threads.back()), "local");
  planner.unroll(box.front());
  planner.unroll(planner.vectorize_by(box.back(), kPieceBytes / bytes_of(output_of(result)->dtype)));
  sum_tiles(planner, product, tile, planner.fuse(threads));
  return tiles;
}

void fetch_together(Planner& planner, const Product& product, size_t side, const ProductTile& tile) {
  const StageRef& operand = product.operands[side];
  const Block fetch = planner.get(planner.block(operand));
  Loops order = planner.loops_of({operand.m(), operand.n()});
  const int64_t across = first_step(fetch, planner.position(operand.m()), Access::Kind::Read);
  const int64_t along = first_step(fetch, planner.position(operand.n()), Access::Kind::Read);
  if (across > 0 && across < along) {
    std::ranges::reverse(order);
    planner.reorder(order);
  }
  const int64_t lanes = tile.fetch_bytes / bytes_of(product.dtype);
  if (lanes > 1 && (across == 1 || along == 1)) order.back() = planner.vectorize_by(order.back(), lanes);
  const auto [rounds, thread] = planner.split(planner.fuse(order), tile.threads());
  planner.unroll(rounds);
  planner.bind(thread, "threadIdx.x");
}

void arrange_operand(Planner& planner, const Product& product, size_t side, const ProductTile& tile) {
  if (tile.mma_depth > 0) return;
  const BlockRef operand = planner.block(product.operands[side]);
  const Buffer buffer = output_of(planner.get(operand));
  const size_t batch_rank = product.sum.batch().size();
  std::vector<Var> indices;
  for (size_t i = 0; i < batch_rank; ++i) indices.emplace_back(fmt::format("b{}", i));
  std::vector<Expr> positions(indices.begin(), indices.end());
  const Var x = indices.emplace_back("x");
  const Var k = indices.emplace_back("k");

  // The pieces that the threads of a warp read at one time lie side by side.
  const int64_t box = tile.thread[side];
  const int64_t dot = dot_length(product);
  const int64_t piece = std::min(box, vector_length(product) / dot);
  positions.push_back(dot > 1 ? floor_div(k, dot) : Expr(k));
  if (piece < box)
    positions.insert(positions.end(), {floor_div(floor_mod(x, box), piece), floor_div(x, box)});
  if (piece > 1 || box == 1) positions.push_back(piece < box ? floor_mod(x, piece) : Expr(x));
  if (dot > 1) positions.push_back(floor_mod(k, dot));
  planner.transform_layout(buffer->name, indices, positions);
  // This spreads out the stores of a fetch that runs along the depth.
  planner.storage_align(operand, batch_rank, kBankBytes / bytes_of(product.dtype), vector_length(product));
}

}  // namespace ingot::plan::gpu
