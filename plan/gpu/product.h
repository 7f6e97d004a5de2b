#pragma once

#include <array>

#include "plan/algorithm.h"

namespace ingot::plan::gpu {

/// The stages of `sum[batch..., row, column] += left[batch..., row, k] * right[batch..., column, k]`. Each
/// operand is a stage of its own, which is computed a tile at a time into shared memory. So whatever leads up
/// to it (a transpose, a window, a mask) happens as it is fetched.
struct Product {
  /// Side 0 goes with rows and 1 with columns, here and below.
  static const Var& axis(const StageRef& stage, size_t side) { return side == 0 ? stage.m() : stage.n(); }

  std::array<StageRef, 2> operands;
  StageRef sum;
  DType dtype = DType::F32;
};

/// Defines a contraction that way. Its depth is filled up with zeros to a whole number of steps. With
/// several `parts`, the depth is cut into that many, which are one more axis at the end of the batch.
Product sum_operands(Draft& draft, const Contraction& contraction, int64_t parts = 1);

inline constexpr int64_t kLargestSide = 128;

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
  /// How many steps through the depth lie in shared memory, or are on their way there.
  int64_t stages = 1;

  int64_t threads() const { return block[0] / thread[0] * (block[1] / thread[1]); }
  /// Padding included, or a little more.
  int64_t shared_bytes(DType dtype) const;
};

/// Asks the knobs for a tile. Their defaults come from a model of how many tiles the GPU works on at once.
ProductTile choose_product_tile(const Planner& planner, const Product& product, const StageRef& consumer);
/// A tile of this size that needs no more than `most_bytes` of shared memory, with the usual choices.
ProductTile usual_product_tile(const Planner& planner, const Product& product, std::array<int64_t, 2> block,
                               int64_t most_bytes);

// The steps that schedule a product, in their order.

/// Rounds the operands and the sums up to whole tiles. Only the consumer then needs a guard.
void pad_product(Planner& planner, const Product& product, const ProductTile& tile);

/// Shares out the consumer's last two axes, and computes the sums in registers from tiles in shared memory.
/// `place` is given the innermost loop over threads, and returns the loop in which to compute the sums. The
/// result is the consumer's loops over the batch and the tiles.
Loops tile_product(Planner& planner, const Product& product, const StageRef& consumer,
                   const ProductTile& tile,
                   const std::function<LoopRef(const LoopRef&)>& place = std::identity());
/// Makes the threads of the block fill an operand's tile together.
void fetch_together(Planner& planner, const Product& product, size_t side, const ProductTile& tile);

/// Arranges an operand's tile so that the threads of a warp read it from different banks. For tensor cores,
/// lowering sees to that.
void arrange_operand(Planner& planner, const Product& product, size_t side, const ProductTile& tile);

}  // namespace ingot::plan::gpu
