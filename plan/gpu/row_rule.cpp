// A group of threads takes one row through every step. Each thread reduces its share of the row, and lowering
// combines the shares with shuffles, so that every thread of the group has the result in a register.
//
// Nothing as long as a row is stored. Each step works its elements out anew from the input, which is in
// cache.

#include <algorithm>
#include <bit>

#include "plan/gpu/gpu_rules.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan::gpu {
namespace {

/// How the threads of a GPU block divide the rows and their elements.
struct Team {
  int64_t members;
  int64_t rows;
  int64_t lanes;
  /// Whether the terms of one row lie side by side. If not, those of neighbouring rows do.
  bool is_along_row;

  const char* member_axis() const { return is_along_row ? "threadIdx.x" : "threadIdx.y"; }
  const char* row_axis() const { return is_along_row ? "threadIdx.y" : "threadIdx.x"; }
};

int64_t power_above(double number) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp(number, 1.0, 1e9))));
}

std::optional<BlockRef> nearest_reduction(const Planner& planner, const BlockRef& root) {
  std::vector<BlockRef> upstream{root};
  for (size_t i = 0; i < upstream.size(); ++i) {
    const Block block = planner.get(upstream[i]);
    if (block.init) return upstream[i];
    if (i > 0 && block.annotations.contains(hint::kStored)) continue;
    for (const BlockRef& further : planner.producers(upstream[i])) {
      if (std::ranges::count(upstream, further) == 0) upstream.push_back(further);
    }
  }
  return std::nullopt;
}

/// Inlines the producers that have a value for each element of a row, and returns those that have one for
/// each row, last first. It takes only what `root` and those alone need, and only row by row.
std::vector<BlockRef> gather_steps(Planner& planner, const BlockRef& root, size_t rank) {
  std::vector<BlockRef> steps{root};
  std::vector<BlockRef> candidates = planner.blocks();
  std::ranges::reverse(candidates);
  for (const BlockRef& candidate : candidates) {
    const Block producer = planner.get(candidate);
    const Buffer output = output_of(producer);
    const std::vector<BlockRef> readers = planner.consumers(candidate);
    const auto reads_rows = [&](const BlockRef& reader) {
      return std::ranges::count(steps, reader) != 0 && reads_at_own_axes(planner.get(reader), output, rank);
    };
    if (planner.is_done(candidate) || readers.empty() || !std::ranges::all_of(readers, reads_rows) ||
        output.rank() != spatial_rank(producer) || producer.annotations.contains(hint::kProcedure) ||
        producer.annotations.contains(hint::kStored)) {
      continue;
    }
    if (output.rank() == rank) {
      steps.push_back(candidate);
    } else if (!producer.init && producer.body.as<Store>()) {
      planner.compute_inline(candidate);
      planner.mark_done(candidate);
    }
  }
  return {steps.begin() + 1, steps.end()};
}

Team choose_team(const Planner& planner, const Block& reduction) {
  const size_t rank = spatial_rank(reduction);
  const size_t last = reduction.axes.size() - 1;
  const double rows = points_of(reduction, 0, rank);
  const double length = points_of(reduction, rank, last + 1);
  Knobs& knobs = planner.knobs();
  Team team{.lanes = 1, .is_along_row = rank == 0 || first_step(reduction, last, Access::Kind::Read) <= 1};
  if (!team.is_along_row) {
    team.members =
        knobs.choose("gpu_column.members", std::min<int64_t>(power_above(length / 8), 16), doublings(1, 32));
    team.rows = kWarpSize;
    return team;
  }
  const int64_t widest = dividing_power(reduction.axes[last].extent, widest_vector(reduction));
  team.lanes = knobs.choose("gpu_row.vector", widest, doublings(1, widest));
  // A warp needs no barrier, so more threads pay only if a row is long, or the rows cannot fill the GPU.
  const double vectors = length / static_cast<double>(team.lanes);
  const bool are_few = rows < static_cast<double>(planner.target().gpu->multiprocessors);
  const int64_t most = are_few || vectors > 8 * kWarpSize ? kUsualThreads : kWarpSize;
  team.members = knobs.choose("gpu_row.members", std::min(power_above(vectors), most), doublings(4, 512));
  const int64_t threads =
      knobs.choose("gpu_row.threads", kUsualThreads / 2, doublings(kWarpSize, kUsualThreads));
  team.rows = std::max<int64_t>(threads / team.members, 1);
  return team;
}

/// Shares the axes of a block after its first `rank` among the members.
void share_row(Planner& planner, const BlockRef& block, size_t rank, const Team& team) {
  const Loops own = planner.own_loops(block);
  if (own.size() == rank) return;
  LoopRef row = planner.join({own.begin() + static_cast<ptrdiff_t>(rank), own.end()});
  if (team.lanes > 1) row = planner.vectorize_by(row, team.lanes, Tail::Guard);
  const auto [rounds, member] = planner.split(row, team.members);
  planner.bind(member, team.member_axis());
  // Written out, the steps share their loads, and so the row stays in registers.
  constexpr int64_t kMostRounds = 8;
  if (const Expr count = planner.extent(rounds); count.is_integer() && count.integer() <= kMostRounds)
    planner.unroll(rounds);
}

/// Whether the rows are so few and long that each needs many GPU blocks.
bool needs_two_kernels(const Planner& planner, const Block& reduction) {
  constexpr double kLong = 1 << 15;
  const size_t rank = spatial_rank(reduction);
  return points_of(reduction, 0, rank) < static_cast<double>(planner.target().gpu->multiprocessors) &&
         points_of(reduction, rank, reduction.axes.size()) >= kLong &&
         first_step(reduction, reduction.axes.size() - 1, Access::Kind::Read) == 1;
}

/// Gives each part of a row to a GPU block. That leaves `reduction` to combine a few partial results.
void reduce_parts(Planner& planner, const BlockRef& reduction) {
  constexpr int64_t kPart = 1 << 13;
  const Loops own = planner.own_loops(reduction);
  const auto first_reduced = own.begin() + static_cast<ptrdiff_t>(spatial_rank(planner.get(reduction)));
  const auto [parts, part] = planner.split(planner.join({first_reduced, own.end()}), kPart);
  planner.mark_done(planner.rfactor(parts));
  planner.bind(planner.split(part, kUsualThreads).second, "threadIdx.x");
  Loops grid(own.begin(), first_reduced);
  grid.push_back(parts);
  bind_blocks(planner, grid);
}

}  // namespace

bool row_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  const std::optional<BlockRef> reduction = nearest_reduction(planner, root);
  if (!reduction || block.annotations.contains(hint::kProcedure)) return false;
  const size_t rank = spatial_rank(planner.get(*reduction));
  if (rank > spatial_rank(block)) return false;
  if (needs_two_kernels(planner, planner.get(*reduction))) {
    if (*reduction != root) return false;
    reduce_parts(planner, root);
  }
  // With no loop over rows to attach it to, each step is a kernel of its own.
  if (rank == 0 && *reduction != root) return false;

  const std::vector<BlockRef> steps = rank == 0 ? std::vector<BlockRef>() : gather_steps(planner, root, rank);
  if (*reduction != root && std::ranges::count(steps, *reduction) == 0) return false;
  const Team team = choose_team(planner, planner.get(*reduction));
  Loops rows = planner.own_loops(root);
  rows.resize(rank);
  for (const BlockRef& step : steps) {
    planner.set_scope(step, "local");
    planner.attach(step, rows.back());
  }
  for (const BlockRef& step : steps) share_row(planner, step, rank, team);
  share_row(planner, root, rank, team);
  if (rows.empty()) return true;
  const auto [blocks, row] = planner.split(planner.join(rows), team.rows);
  planner.bind(blocks, "blockIdx.x");
  planner.bind(row, team.row_axis());
  return true;
}

}  // namespace ingot::plan::gpu
