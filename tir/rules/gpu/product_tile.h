#pragma once

#include <array>

#include "tir/rules/gpu/gpu_rules.h"

namespace ingot::tir::gpu {

/// The blocks of `sum[batch..., row, column] += left[batch..., row, k] * right[batch..., column, k]`.
struct Product {
  /// It takes the finished sums one for one.
  BlockRef consumer;
  BlockRef sum;
  /// They compute `left` and `right`. So index 0 goes with rows, and 1 with columns, here and below.
  std::array<BlockRef, 2> operands;
  size_t batch_rank = 0;
  DType dtype = DType::F32;
};

/// The product whose sums a block takes.
std::optional<Product> product_under(const Planner& planner, const BlockRef& consumer);

/// What one GPU block and one thread of a product work on at a time.
struct ProductTile {
  std::array<int64_t, 2> block{};
  std::array<int64_t, 2> thread{};
  int64_t depth = 0;
  /// The depth of one `mma`, or zero for no tensor cores.
  int64_t mma_depth = 0;
  /// The most bytes that a thread fetches at once.
  int64_t fetch_bytes = 16;
  /// Whether neighbouring threads take neighbouring rows, rather than columns.
  bool rows_first = false;
  bool is_double_buffered = false;

  int64_t threads() const { return block[0] / thread[0] * (block[1] / thread[1]); }
  /// Padding included, or a little more.
  int64_t shared_bytes(DType dtype) const;
};

/// Asks the knobs for a tile. Their defaults come from a model of how many tiles the GPU works on at once.
ProductTile choose_product_tile(const Planner& planner, const Product& product);
/// A tile of this size that needs no more than `most_bytes` of shared memory, with the usual choices.
ProductTile usual_product_tile(const Planner& planner, const Product& product, std::array<int64_t, 2> block,
                               int64_t most_bytes);

// The steps that schedule a product, in their order.

/// Rounds the operands and the sums up to whole tiles. Only the consumer then needs a guard.
void pad_product(Planner& planner, const Product& product, const ProductTile& tile);

struct TiledProduct {
  /// The consumer's loops over the batch and the tiles.
  Loops tiles;
  /// The loop in which the operands' tiles are computed.
  LoopRef steps;
};
/// Shares out the consumer's last two loops, and computes the sums in registers from tiles in shared memory.
TiledProduct tile_product(Planner& planner, const Product& product, const ProductTile& tile);

/// Makes the threads of the block fill an operand's tile together.
void fetch_together(Planner& planner, const Product& product, size_t side, const ProductTile& tile);

/// Arranges an operand's tile so that the threads of a warp read it from different banks.
void arrange_operand(Planner& planner, const Product& product, size_t side, const ProductTile& tile);

}  // namespace ingot::tir::gpu
