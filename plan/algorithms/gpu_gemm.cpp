// Matrix products and convolutions on a GPU. plan/gpu/product.h has the tile of a block of threads.

#include "plan/algorithms/algorithms.h"
#include "plan/gpu/gpu_rules.h"
#include "plan/gpu/product.h"

namespace ingot::plan {
namespace {

/// The contraction with its weights copied, at compile time, into the order in which they are fetched. Tensor
/// cores and `dp4a` take several steps of the depth at once, so for them those lie side by side.
Contraction with_weights_laid_out(Draft& draft, Contraction contraction) {
  const DType dtype = contraction.right.dtype();
  const bool is_depth_last = bytes_of(dtype) == 1 || draft.target.gpu->mma_depth(dtype) > 0;
  std::vector<Axis> axes = contraction.batch;
  axes.insert(axes.end(), contraction.k.begin(), contraction.k.end());
  axes.insert(is_depth_last ? axes.end() - std::ssize(contraction.k) : axes.end(), contraction.n);
  Shape shape;
  Indices indices;
  for (const Axis& axis : axes) {
    shape.push_back(axis.extent);
    indices.push_back(axis.var);
  }
  const StageRef weights = draft.copy("weights", shape, [&](const Indices& at) {
    Substitution point;
    for (size_t i = 0; i < at.size(); ++i) point[indices[i]] = at[i];
    return substitute(contraction.right, point);
  });
  contraction.right = weights(indices);
  return contraction;
}

}  // namespace

std::optional<Algorithm> gpu_gemm(Draft& draft) {
  if (!draft.contraction) return std::nullopt;
  const Contraction& given = *draft.contraction;
  // A vector would leave a tile all but empty. It is better off as a reduction that threads share.
  const bool is_vector = given.is_plain() && (given.rows().is_integer(1) || given.columns().is_integer(1));
  if (is_vector || given.guard || bytes_of(given.term.dtype()) == 1 ||
      bytes_of(given.left.dtype()) != bytes_of(given.right.dtype()))
    return std::nullopt;

  const gpu::Product product =
      gpu::sum_operands(draft, draft.is_constant(given.right) ? with_weights_laid_out(draft, given) : given);
  const StageRef result = draft.finish(product.sum);
  return Algorithm{"gemm", result, [=](Planner& planner, Tiling&) {
                     const gpu::ProductTile tile = choose_product_tile(planner, product, result);
                     pad_product(planner, product, tile);
                     const Loops tiles = tile_product(planner, product, result, tile);
                     for (size_t side = 0; side < 2; ++side) fetch_together(planner, product, side, tile);
                     gpu::bind_blocks(planner, tiles);
                     for (size_t side = 0; side < 2; ++side) arrange_operand(planner, product, side, tile);
                   }};
}

}  // namespace ingot::plan
