// The choice of a product's tile.

#include <algorithm>
#include <cmath>

#include "plan/gpu/gpu_rules.h"
#include "plan/gpu/product.h"
#include "tir/arith/estimate.h"

namespace ingot::plan::gpu {
namespace {

/// The threads of a warp hold the sums of one `mma` as 8 groups of 4, two rows and two columns each.
constexpr std::array<int64_t, 2> kWarpShape{8, 4};

/// `dp4a` takes four bytes at a time.
int64_t least_depth(const Product& product, const ProductTile& tile) {
  return std::max<int64_t>(tile.mma_depth, 4 / std::min<int64_t>(bytes_of(product.dtype), 4));
}

Expr depth_of(const Planner& planner, const Product& product) {
  return planner.extent(product.sum.reduced.front());
}

/// A large tile fetches less for each product, and a small one leaves fewer multiprocessors idle.
std::array<int64_t, 2> usual_block(const Planner& planner, const Product& product) {
  const Block sum = planner.get(planner.block(product.sum));
  const size_t row = planner.position(product.sum.m());
  const int64_t largest = bytes_of(output_of(sum)->dtype) > 4 ? kLargestSide / 2 : kLargestSide;
  const auto cost = [&](const std::array<int64_t, 2>& block) {
    double tiles = points_of(sum, 0, row);
    for (size_t side = 0; side < 2; ++side)
      tiles *= std::ceil(static_cast<double>(ample_estimate(sum.axes[row + side].extent)) /
                         static_cast<double>(block[side]));
    // In products: what it costs to fetch an element, and to read it from shared memory again and again.
    constexpr int64_t kFetch = 32;
    return std::ceil(tiles / static_cast<double>(planner.target().gpu->multiprocessors)) *
           static_cast<double>(block[0] * block[1] + kFetch * (block[0] + block[1]));
  };
  // A small tile would cost dearly if a symbolic extent turned out large.
  const auto sides = [&](size_t side) {
    return doublings(sum.axes[row + side].extent.is_integer() ? 16 : 64, largest);
  };
  std::vector<std::array<int64_t, 2>> blocks;
  for (const int64_t rows : sides(0)) {
    for (const int64_t columns : sides(1)) blocks.push_back({rows, columns});
  }
  return std::ranges::min(blocks, {}, cost);
}

int64_t usual_thread(const ProductTile& tile, size_t side) {
  // Two warps to a side on tensor cores. Otherwise 16 threads, but each with a whole vector.
  if (tile.mma_depth > 0) return std::clamp<int64_t>(tile.block[side] / (2 * kWarpShape[side]), 2, 8);
  return tile.block[side] <= 16 ? 2 : std::max<int64_t>(tile.block[side] / 16, 4);
}

/// The depths that divide the product's, and whose tiles fit.
std::vector<int64_t> depths_that_fit(const Planner& planner, const Product& product, ProductTile tile,
                                     int64_t most_bytes) {
  const int64_t least = least_depth(product, tile);
  std::vector<int64_t> depths =
      doublings(std::max<int64_t>(least, 2), dividing_power(depth_of(planner, product), 64));
  std::erase_if(depths, [&](int64_t depth) {
    tile.depth = depth;
    return depth > least && tile.shared_bytes(product.dtype) > most_bytes;
  });
  if (depths.empty()) depths.push_back(least);
  return depths;
}

/// 64 bytes of each row: two whole sectors of memory.
int64_t usual_depth(const Product& product, const std::vector<int64_t>& depths) {
  return std::clamp(64 / bytes_of(product.dtype), depths.front(), depths.back());
}

int64_t usable_mma_depth(const Planner& planner, const Product& product) {
  const int64_t depth = planner.target().gpu->mma_depth(product.dtype);
  return depth > 0 && dividing_power(depth_of(planner, product), depth) == depth ? depth : 0;
}

}  // namespace

int64_t ProductTile::shared_bytes(DType dtype) const {
  const int64_t line = depth * bytes_of(dtype);
  // Only tensor cores need no padding between the steps of the depth.
  const int64_t padding = mma_depth > 0 ? 0 : (bytes_of(dtype) == 1 ? depth / 4 : depth) * 2 * 128;
  return ((block[0] + block[1]) * line + padding) * stages;
}

ProductTile usual_product_tile(const Planner& planner, const Product& product, std::array<int64_t, 2> block,
                               int64_t most_bytes) {
  ProductTile tile{.block = block, .mma_depth = usable_mma_depth(planner, product)};
  tile.thread = {usual_thread(tile, 0), usual_thread(tile, 1)};
  tile.depth = usual_depth(product, depths_that_fit(planner, product, tile, most_bytes));
  return tile;
}

ProductTile choose_product_tile(const Planner& planner, const Product& product, const StageRef& consumer) {
  Knobs& knobs = planner.knobs();
  ProductTile tile{.mma_depth = usable_mma_depth(planner, product)};
  const std::array<int64_t, 2> usual = usual_block(planner, product);
  tile.block = {knobs.choose("gpu_product.rows", usual[0], doublings(16, kLargestSide)),
                knobs.choose("gpu_product.columns", usual[1], doublings(16, kLargestSide))};

  // From a warp to 256 threads, or to 512 if they are light enough for the registers to go round.
  const auto choose_thread = [&](const std::string& name, size_t side, int64_t fewest, int64_t most) {
    if (tile.mma_depth > 0) fewest = kWarpShape[side];
    const int64_t least = std::max<int64_t>(tile.block[side] / most, tile.mma_depth > 0 ? 2 : 1);
    const int64_t largest = std::clamp<int64_t>(tile.block[side] / std::max<int64_t>(fewest, 1), least, 8);
    return knobs.choose(name, std::clamp(usual_thread(tile, side), least, largest),
                        doublings(least, largest));
  };
  tile.thread[0] = choose_thread("gpu_product.thread_rows", 0, 2, 32);
  const int64_t across = tile.block[0] / tile.thread[0];
  tile.thread[1] = choose_thread("gpu_product.thread_columns", 1, kWarpSize / across, 512 / across);

  if (tile.mma_depth == 0) {
    const bool is_by_rows = first_step(planner.get(planner.block(consumer)), planner.position(consumer.m()),
                                       Access::Kind::Write) == 1;
    tile.rows_first = knobs.toggle("gpu_product.rows_first", is_by_rows);
  }
  // Tensor cores use a tile up long before the next one could arrive.
  const Gpu& gpu = *planner.target().gpu;
  tile.stages = gpu.has_async_copies()
                    ? knobs.choose("gpu_product.stages", tile.mma_depth > 0 ? 4 : 2, {1, 2, 3, 4})
                    : knobs.choose("gpu_product.stages", 2, {1, 2});
  const std::vector<int64_t> depths = depths_that_fit(planner, product, tile, gpu.most_shared_bytes());
  tile.depth = knobs.choose("gpu_product.depth", usual_depth(product, depths), depths);
  tile.fetch_bytes = knobs.choose("gpu_product.fetch_bytes", 16, doublings(4, 16));
  return tile;
}

}  // namespace ingot::plan::gpu
