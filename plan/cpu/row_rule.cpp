#include <algorithm>
#include <bit>

#include "plan/cpu/cpu_rules.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan {
namespace {

void vectorize_reduction(Planner& planner, const BlockRef& block) {
  const Block definition = planner.get(block);
  const Loops loops = planner.own_loops(block);
  size_t first = loops.size() - 1;
  while (first > spatial_rank(definition) && are_collapsible(definition, first - 1, loops.size())) --first;
  const LoopRef row = planner.join({loops.begin() + static_cast<ptrdiff_t>(first), loops.end()});
  const int64_t length = ample_estimate(planner.extent(row));
  const int64_t lanes = planner.lanes(block);
  if (length < lanes) return;

  // Several vectors of partial results hide the latency of each step.
  const auto usual = static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(length / (4 * lanes), 1, 4)));
  const int64_t vectors =
      planner.knobs().choose("row.partials", usual, doublings(1, std::min<int64_t>(length / lanes, 4)));
  const BlockRef partial = planner.rfactor(planner.split(row, vectors * lanes, Tail::Peel).second);
  planner.set_scope(partial, "local");
  planner.vectorize(planner.loops(partial).back());
  planner.vectorize(planner.loops(block).back());
}

}  // namespace

std::vector<BlockRef> row_producers(const Planner& planner, const BlockRef& block, size_t rank) {
  std::vector<BlockRef> found{block};
  std::vector<BlockRef> candidates = planner.blocks();
  std::ranges::reverse(candidates);
  for (const BlockRef& candidate : candidates) {
    if (planner.is_done(candidate)) continue;
    const Block producer = planner.get(candidate);
    const std::vector<BlockRef> readers = planner.consumers(candidate);
    const auto reads_rows = [&](const BlockRef& reader) {
      return std::ranges::count(found, reader) != 0 &&
             reads_at_own_axes(planner.get(reader), output_of(producer), rank);
    };
    if (readers.empty() || producer.annotations.contains(hint::kProcedure)) continue;
    if (output_of(producer).rank() == spatial_rank(producer) && std::ranges::all_of(readers, reads_rows))
      found.push_back(candidate);
  }
  return {found.begin() + 1, found.end()};
}

void schedule_rows(Planner& planner, const BlockRef& root, const Loops& rows,
                   const std::vector<BlockRef>& steps) {
  for (const BlockRef& step : steps) planner.attach(step, rows.back());
  double work = 0;
  for (const BlockRef& step : steps) work += vectorize_row(planner, step, rows.size());
  parallelize(planner, rows, work + vectorize_row(planner, root, rows.size()));
}

double vectorize_row(Planner& planner, const BlockRef& block, size_t rank) {
  const Block definition = planner.get(block);
  double elements = 1;
  for (size_t i = rank; i < definition.axes.size(); ++i)
    elements *= static_cast<double>(ample_estimate(definition.axes[i].extent));
  const double work =
      work_of(definition) * std::max(elements / static_cast<double>(planner.lanes(block)), 1.0);
  if (spatial_rank(definition) < definition.axes.size()) {
    vectorize_reduction(planner, block);
  } else {
    vectorize_map(planner, block, rank);
  }
  return work;
}

bool row_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  if (block.annotations.contains(hint::kProcedure)) return false;
  // The rows are the results of the nearest reduction.
  std::optional<size_t> rank = block.init ? std::optional(spatial_rank(block)) : std::nullopt;
  std::vector<BlockRef> upstream = planner.producers(root);
  for (size_t i = 0; !rank && i < upstream.size(); ++i) {
    if (planner.is_done(upstream[i])) continue;
    if (const Block producer = planner.get(upstream[i]); producer.init) rank = spatial_rank(producer);
    for (const BlockRef& further : planner.producers(upstream[i])) {
      if (std::ranges::count(upstream, further) == 0) upstream.push_back(further);
    }
  }
  if (!rank || *rank > spatial_rank(block)) return false;

  Loops rows = planner.own_loops(root);
  rows.resize(*rank);
  schedule_rows(planner, root, rows,
                rows.empty() ? std::vector<BlockRef>() : row_producers(planner, root, *rank));
  return true;
}

}  // namespace ingot::plan
