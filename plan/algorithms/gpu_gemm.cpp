// Matrix products and convolutions on a GPU. plan/gpu/product.h has the tile of a block of threads.

#include "graph/ops/blocked.h"
#include "plan/algorithms/algorithms.h"
#include "plan/gpu/gpu_rules.h"
#include "plan/gpu/product.h"
#include "tir/arith/estimate.h"

namespace ingot::plan {
namespace {

/// Tensor cores and `dp4a` take several steps of the depth at once, so for them those should lie side by
/// side.
bool wants_depth_last(const Draft& draft, DType dtype) {
  return bytes_of(dtype) == 1 || draft.target.gpu->mma_depth(dtype) > 0;
}

/// The contraction with its right operand copied into the order in which it is fetched.
Contraction with_right_laid_out(Draft& draft, Contraction contraction) {
  const bool is_depth_last = wants_depth_last(draft, contraction.right.dtype());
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

/// That is free for constants. Otherwise it takes a kernel, which pays if many tiles of rows would each have
/// to transpose the operand as they fetch it.
bool is_worth_laying_out(const Draft& draft, const Contraction& contraction) {
  constexpr int64_t kManyRows = 512;
  const Expr& right = contraction.right;
  return draft.is_constant(right) ||
         (wants_depth_last(draft, right.dtype()) && estimate(contraction.rows()) >= kManyRows &&
          right.is(Op::Load) && uses(right.operands().back(), contraction.n.var));
}

/// A deep product with few results leaves most multiprocessors idle, unless its depth is cut into parts.
int64_t choose_parts(Draft& draft, const Contraction& contraction) {
  constexpr int64_t kShortestPart = 256;
  constexpr int64_t kMostParts = 16;
  constexpr int64_t kSide = 64;
  const Shape shape = contraction.shape();
  const Expr depth = simplify(product(contraction.depth()));
  const Expr tiles =
      simplify(product(batch_of(shape)) * ceil_div(rows_of(shape), kSide) * ceil_div(shape.back(), kSide));
  // With a symbolic shape, the parts' sums could turn out to take far more memory than the result.
  if (!depth.is_integer() || !tiles.is_integer() || tiles.integer() == 0) return 1;
  const int64_t most = std::min(
      {depth.integer() / kShortestPart, kMostParts, 4 * draft.target.gpu->multiprocessors / tiles.integer()});
  if (most < 2) return 1;
  const std::vector<int64_t> choices = doublings(1, most);
  const auto leaves_room = [&](int64_t parts) {
    return parts * tiles.integer() <= draft.target.gpu->multiprocessors;
  };
  const int64_t usual = choices[std::max<int64_t>(std::ranges::count_if(choices, leaves_room), 1) - 1];
  return draft.kernel.knobs().choose("algorithm.depth_parts", usual, choices);
}

/// The blocks that run at one time should cover a square of the result rather than a long strip. They then
/// share more of their operands, which stay in the second-level cache.
Loops in_groups(Planner& planner, Loops tiles) {
  constexpr int64_t kUsualGroup = 8;
  const Expr columns = planner.extent(tiles.back());
  if (!columns.is_integer() || columns.integer() <= kUsualGroup) return tiles;
  std::vector<int64_t> divisors;
  for (int64_t group = kUsualGroup / 2; group <= 2 * kUsualGroup; ++group) {
    if (columns.integer() % group == 0 && group < columns.integer()) divisors.push_back(group);
  }
  divisors.push_back(columns.integer());
  const int64_t usual =
      std::ranges::min(divisors, {}, [](int64_t group) { return std::abs(group - kUsualGroup); });
  const int64_t group = planner.knobs().choose("gpu_product.group", usual, divisors);
  if (group == columns.integer()) return tiles;
  const auto [groups, member] = planner.split(tiles.back(), group);
  tiles.back() = member;
  tiles.insert(tiles.end() - 2, groups);
  planner.reorder(tiles);
  return tiles;
}

void schedule_tiles(Planner& planner, const gpu::Product& product, const StageRef& consumer) {
  const gpu::ProductTile tile = choose_product_tile(planner, product, consumer);
  pad_product(planner, product, tile);
  const Loops tiles = tile_product(planner, product, consumer, tile);
  for (size_t side = 0; side < 2; ++side) fetch_together(planner, product, side, tile);
  gpu::bind_blocks(planner, in_groups(planner, tiles));
  for (size_t side = 0; side < 2; ++side) arrange_operand(planner, product, side, tile);
}

/// One kernel stores the sums of each part. Another adds those up, in order, and runs the epilogue.
Algorithm in_parts(Draft& draft, const gpu::Product& product, int64_t parts) {
  const StageRef stored = draft.store("parts", product.sum.buffer->shape, product.sum);
  const StageRef result = draft.finish([&](const Indices& at) {
    Expr total;
    for (int64_t part = 0; part < parts; ++part) {
      const Expr sum = stored(joined(batch_of(at), {part, rows_of(at), at.back()}));
      total = total ? total + sum : sum;
    }
    return total;
  });
  return {"gemm in parts", result, [=](Planner& planner, Tiling&) {
            schedule_tiles(planner, product, stored);
            planner.mark_done(planner.block(stored));
            gpu::map_rule(planner, planner.block(result));
          }};
}

}  // namespace

std::optional<Algorithm> gpu_gemm(Draft& draft) {
  // Up to here, widening narrow weights anew for each row takes less than a tile would waste.
  constexpr int64_t kFewRows = 4;
  if (!draft.contraction) return std::nullopt;
  Contraction contraction = *draft.contraction;
  // Narrow weights are widened as they are fetched.
  const bool is_narrow = draft.node.as<graph::NarrowMatMul>() != nullptr;
  if (is_narrow) contraction.right = cast(contraction.left.dtype(), contraction.right);
  // A vector would leave a tile all but empty, as would a symbolic side that can never fill one. It is better
  // off as a reduction that threads share.
  const auto is_short = [](const Expr& side) {
    return side.is_integer(1) || (!side.is_integer() && Analyzer().can_prove(side <= gpu::kLargestSide));
  };
  const bool is_vector =
      contraction.is_plain() && (is_short(contraction.rows()) || is_short(contraction.columns()));
  if (is_vector || contraction.guard || bytes_of(contraction.term.dtype()) == 1 ||
      bytes_of(contraction.left.dtype()) != bytes_of(contraction.right.dtype()) ||
      (is_narrow && draft.is_few(contraction.rows(), kFewRows)))
    return std::nullopt;

  if (!is_narrow && is_worth_laying_out(draft, contraction))
    contraction = with_right_laid_out(draft, contraction);
  const int64_t parts = choose_parts(draft, contraction);
  const gpu::Product product = gpu::sum_operands(draft, contraction, parts);
  if (parts > 1) return in_parts(draft, product, parts);
  const StageRef result = draft.finish(product.sum);
  return Algorithm{"gemm", result,
                   [=](Planner& planner, Tiling&) { schedule_tiles(planner, product, result); }};
}

}  // namespace ingot::plan
