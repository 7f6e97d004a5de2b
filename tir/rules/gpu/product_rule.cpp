// A GPU block computes a tile of sums, and each of its threads a dense box of those, in registers. For each
// step through the depth, the threads fetch a tile of each operand into shared memory. A convolution is the
// same: its left operand is worked out from the image as it is fetched.
//
// On tensor cores the schedule has the same shape, with the threads of a warp laid out as `mma` wants them.
// It holds for any order of rows, columns and depth, so a thread's box can stay dense and its loads wide.

#include <algorithm>

#include "tir/ir/hints.h"
#include "tir/rules/gpu/product_tile.h"

namespace ingot::tir::gpu {
namespace {

constexpr int64_t kVectorBytes = 16;
/// The width of all banks together.
constexpr int64_t kBankBytes = 128;

int64_t bytes_of(const Product& product) { return static_cast<int64_t>(runtime::size_of(product.dtype)); }

/// How many steps of the depth one instruction takes, other than an `mma`: four bytes for `dp4a`.
int64_t dot_length(const Product& product) { return bytes_of(product) == 1 ? 4 : 1; }

/// Unrolls `outer`, and runs `inner` in vectors.
void write_out(Planner& planner, const LoopRef& outer, const LoopRef& inner, int64_t lanes) {
  planner.unroll(outer);
  planner.unroll(planner.vectorize_by(inner, lanes, Tail::Guard));
}

/// Returns the loop over the threads, with the loops over the tiles before it.
Loops share_out(Planner& planner, const Product& product, const ProductTile& tile) {
  const Block consumer = planner.get(product.consumer);
  Loops tiles = planner.own_loops(product.consumer);
  Loops threads;
  Loops box;
  for (size_t side = 0; side < 2; ++side) {
    LoopRef& loop = tiles[product.batch_rank + side];
    const auto [outer, inner] = planner.split(loop, tile.block[side]);
    const auto [thread, element] = planner.split(inner, tile.thread[side]);
    loop = outer;
    threads.push_back(thread);
    box.push_back(element);
  }
  if (tile.mma_depth > 0) {
    const auto [warp_row, group] = planner.split(threads[0], 8);
    const auto [warp_column, member] = planner.split(threads[1], 4);
    threads = {warp_row, warp_column, group, member};
  } else if (tile.rows_first) {
    std::swap(threads[0], threads[1]);
  }
  if (first_step(consumer, product.batch_rank, Access::Kind::Write) == 1) std::swap(box[0], box[1]);

  Loops order = tiles;
  for (const Loops& part : {threads, box}) order.insert(order.end(), part.begin(), part.end());
  planner.reorder(order);
  // The sums come to the thread before its loops are fused, while their indices are plain.
  planner.set_scope(product.sum, "local");
  planner.attach(product.sum, threads.back());
  write_out(planner, box[0], box[1],
            kVectorBytes / static_cast<int64_t>(size_of(output_of(consumer)->dtype)));
  tiles.push_back(planner.fuse(threads));
  return tiles;
}

/// Each thread reads its part of a tile into registers once, for all the products that need it.
void read_into_registers(Planner& planner, const Product& product, size_t side, const LoopRef& loop) {
  const std::string tile = output_of(planner.get(product.operands[side]))->name;
  const BlockRef copy = planner.cache_read(product.sum, tile, "local");
  planner.attach(copy, loop);
  const Loops own = planner.own_loops(copy);
  const LoopRef elements = planner.fuse({own.end()[-2], own.back()});
  planner.unroll(planner.vectorize_by(elements, kVectorBytes / bytes_of(product), Tail::Guard));
}

}  // namespace

std::optional<Product> product_under(const Planner& planner, const BlockRef& consumer) {
  for (const BlockRef& candidate : planner.producers(consumer)) {
    Block sum = planner.get(candidate);
    if (sum.annotations[hint::kRole] != "product" || planner.consumers(candidate).size() != 1) continue;
    const std::vector<BlockRef> operands = planner.producers(candidate);
    if (operands.size() != 2 || planner.get(consumer).axes.size() != spatial_rank(sum)) continue;
    return Product{consumer,
                   candidate,
                   {operands[0], operands[1]},
                   spatial_rank(sum) - 2,
                   output_of(planner.get(operands[0]))->dtype};
  }
  return std::nullopt;
}

void pad_product(Planner& planner, const Product& product, const ProductTile& tile) {
  for (size_t side = 0; side < 2; ++side) {
    planner.pad_axis(product.operands[side], product.batch_rank, tile.block[side]);
    planner.pad_axis(product.sum, product.batch_rank + side, tile.block[side]);
  }
}

TiledProduct tile_product(Planner& planner, const Product& product, const ProductTile& tile) {
  Loops tiles = share_out(planner, product, tile);
  const LoopRef threads = tiles.back();
  tiles.pop_back();

  const Loops own = planner.own_loops(product.sum);
  const LoopRef& row = own[product.batch_rank];
  const LoopRef& column = own[product.batch_rank + 1];
  const auto [steps, within] = planner.split(own.back(), tile.depth);
  // Two `mma` share one load of 16 bytes.
  const int64_t run = tile.mma_depth > 0 ? std::min(tile.depth, 64 / bytes_of(product)) : dot_length(product);
  const auto [runs, k] = planner.split(within, run);
  planner.reorder(run > 1 && tile.mma_depth == 0 ? Loops{steps, runs, row, column, k}
                                                 : Loops{steps, runs, k, row, column});
  if (tile.mma_depth == 0) {
    for (size_t side = 0; side < 2; ++side) read_into_registers(planner, product, side, runs);
  }
  planner.bind(threads, "threadIdx.x");
  for (const BlockRef& operand : product.operands) {
    planner.set_scope(operand, "shared");
    planner.attach(operand, steps);
  }

  if (tile.mma_depth > 0) {
    planner.unroll_all({runs, row, column});
    planner.annotate(k, hint::kTensorCores, std::to_string(tile.mma_depth));
  } else {
    planner.unroll_all({run > 1 ? column : runs, row});
    planner.vectorize(run > 1 ? k : column);
  }
  if (tile.is_double_buffered) planner.annotate(steps, hint::kDoubleBuffer, "true");
  return {tiles, steps};
}

void fetch_together(Planner& planner, const Product& product, size_t side, const ProductTile& tile) {
  const BlockRef& operand = product.operands[side];
  const Block fetch = planner.get(operand);
  const Loops own = planner.own_loops(operand);
  Loops order{own.end()[-2], own.back()};
  const int64_t across = first_step(fetch, product.batch_rank, Access::Kind::Read);
  const int64_t along = first_step(fetch, product.batch_rank + 1, Access::Kind::Read);
  if (across > 0 && across < along) {
    std::swap(order[0], order[1]);
    planner.reorder(order);
  }
  const int64_t lanes = tile.fetch_bytes / bytes_of(product);
  if (lanes > 1 && (across == 1 || along == 1)) order[1] = planner.vectorize_by(order[1], lanes, Tail::Guard);
  const auto [rounds, thread] = planner.split(planner.fuse(order), tile.threads());
  planner.unroll(rounds);
  planner.bind(thread, "threadIdx.x");
}

void arrange_operand(Planner& planner, const Product& product, size_t side, const ProductTile& tile) {
  const BlockRef& operand = product.operands[side];
  const Buffer buffer = output_of(planner.get(operand));
  std::vector<Var> indices;
  for (size_t i = 0; i < product.batch_rank; ++i) indices.emplace_back(fmt::format("b{}", i));
  std::vector<Expr> positions(indices.begin(), indices.end());
  const Var x = indices.emplace_back("x");
  const Var k = indices.emplace_back("k");

  // The pieces that the threads of a warp read at one time lie side by side.
  const int64_t box = tile.thread[side];
  const int64_t dot = dot_length(product);
  const int64_t piece = tile.mma_depth > 0 ? static_cast<int64_t>(side) + 1
                                           : std::min(box, kVectorBytes / (dot * bytes_of(product)));
  if (tile.mma_depth == 0) positions.push_back(dot > 1 ? floor_div(k, dot) : Expr(k));
  if (piece < box)
    positions.insert(positions.end(), {floor_div(floor_mod(x, box), piece), floor_div(x, box)});
  if (piece > 1 || box == 1) positions.push_back(piece < box ? floor_mod(x, piece) : Expr(x));
  if (tile.mma_depth > 0 || dot > 1) positions.push_back(tile.mma_depth > 0 ? Expr(k) : floor_mod(k, dot));
  planner.transform_layout(buffer->name, indices, positions);

  const int64_t banks = kBankBytes / bytes_of(product);
  if (tile.mma_depth == 0) {
    // This spreads out the stores of a fetch that runs along the depth.
    planner.storage_align(operand, product.batch_rank, banks, kVectorBytes / bytes_of(product));
  } else if (tile.depth >= banks) {
    planner.storage_align(operand, positions.size() - 2, banks, banks / 2);
  }
}

bool product_rule(Planner& planner, const BlockRef& root) {
  const std::optional<Product> product = product_under(planner, root);
  if (!product || !reduction_under(planner, root)) return false;
  const ProductTile tile = choose_product_tile(planner, *product);
  pad_product(planner, *product, tile);
  const Loops tiles = tile_product(planner, *product, tile).tiles;
  for (size_t side = 0; side < 2; ++side) fetch_together(planner, *product, side, tile);
  bind_blocks(planner, tiles);
  for (size_t side = 0; side < 2; ++side) arrange_operand(planner, *product, side, tile);
  return true;
}

}  // namespace ingot::tir::gpu
