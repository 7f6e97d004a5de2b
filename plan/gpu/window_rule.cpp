// A thread keeps a vector of neighbouring results in registers, for a short strip of positions. Windows
// overlap, but the first-level cache serves that about as well as shared memory would, with no barrier.

#include <algorithm>

#include "plan/gpu/gpu_rules.h"
#include "tir/arith/estimate.h"

namespace ingot::plan::gpu {
namespace {

/// Whether the innermost axis sums four products of bytes, which is one `dp4a`.
bool ends_in_dot_product(const Block& sum) {
  const Buffer output = output_of(sum);
  return sum.axes.back().extent.is_integer(4) && output->dtype == DType::I32 &&
         std::ranges::all_of(accesses_of(sum.body), [&](const Access& access) {
           return access.buffer == output || runtime::size_of(access.buffer->dtype) == 1;
         });
}

/// Unrolls the innermost loops of a window, as far as the code stays short.
void unroll_window(Planner& planner, Loops window, int64_t most_copies) {
  for (; !window.empty(); window.pop_back()) {
    const Expr cells = planner.extent(window.back());
    if (!cells.is_integer() || cells.integer() > most_copies) return;
    most_copies /= cells.integer();
    planner.unroll(window.back());
  }
}

}  // namespace

bool window_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> reduction = reduction_under(planner, root);
  if (!reduction) return false;
  const Block sum = planner.get(*reduction);
  const size_t rank = spatial_rank(sum);
  if (rank == 0) return false;
  // With few results, or terms that lie side by side, the threads of a warp do better to share a reduction.
  constexpr double kShort = 64;
  constexpr double kMany = 1 << 16;
  const bool is_dot = ends_in_dot_product(sum);
  const bool is_side_by_side = is_dot || first_step(sum, sum.axes.size() - 1, Access::Kind::Read) != 1;
  const double terms = points_of(sum, rank, sum.axes.size());
  const double results = points_of(sum, 0, rank);
  if (is_side_by_side ? terms > kShort && results < kMany && !is_dot : terms > 9) return false;

  Knobs& knobs = planner.knobs();
  const int64_t widest = dividing_power(sum.axes[rank - 1].extent, std::max<int64_t>(widest_vector(sum), 1));
  const bool is_contiguous = first_step(sum, rank - 1, Access::Kind::Read) == 1;
  const int64_t lanes =
      knobs.choose("gpu_window.vector", is_contiguous || is_dot ? widest : 1, doublings(1, widest));
  const int64_t strip = rank > 1 ? knobs.choose("gpu_window.strip", 1, {1, 2, 4}) : 1;
  const int64_t threads = knobs.choose("gpu_window.threads", kUsualThreads / 2, doublings(64, 512));
  const int64_t unrolled = knobs.choose("gpu_window.unroll", 9, {1, 9, 49});

  Loops outer = planner.own_loops(root);
  Loops tile;
  for (const auto& [axis, factor] : {std::pair(rank - 2, strip), std::pair(rank - 1, lanes)}) {
    if (factor == 1) continue;
    tile.emplace_back();
    std::tie(outer[axis], tile.back()) = planner.split(outer[axis], factor);
  }
  Loops order = outer;
  order.insert(order.end(), tile.begin(), tile.end());
  planner.reorder(order);
  if (strip > 1) planner.unroll(tile.front());
  if (lanes > 1) planner.vectorize(tile.back());

  planner.set_scope(*reduction, "local");
  planner.attach(*reduction, outer.back());
  const Loops own = planner.own_loops(*reduction);
  const Loops window(own.begin() + static_cast<ptrdiff_t>(rank), own.end() - (is_dot ? 1 : 0));
  order = window;
  order.insert(order.end(), own.begin(), own.begin() + static_cast<ptrdiff_t>(rank));
  planner.reorder(order);
  unroll_window(planner, window, unrolled);
  if (strip > 1) planner.unroll(own[rank - 2]);
  if (is_dot) planner.unroll(own[rank - 1]);
  planner.vectorize(is_dot ? own.back() : own[rank - 1]);
  spread(planner, outer, threads);
  return true;
}

}  // namespace ingot::plan::gpu
