// A row by constant weights, as in a decoder's step. It takes as long as the weights take to arrive from
// memory.

#include "plan/algorithms/gemv.h"

#include <bit>
#include <numeric>

#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/gemm.h"
#include "plan/cpu/product.h"
#include "plan/tiling.h"

namespace ingot::plan {
namespace {

class Gemv {
 public:
  Gemv(Draft& draft, const SplitK& split) : panel_(split.panel), prefetch_bytes_(split.prefetch_bytes) {
    const Expr rows = draft.contraction->rows();
    const Expr width = simplify(ceil_div(draft.contraction->columns(), panel_) * panel_);
    depth_ = ample_estimate(draft.contraction->depth().front());
    part_ = sum_panels(draft, {split.blocks, rows, split.ways, width}, split.steps, panel_,
                       [&](const Indices& at, const Indices& steps) {
                         return split.term(
                             {.row = at[1], .column = at[3], .block = at[0], .way = at[2], .steps = steps});
                       })
                .sum;
    sum_ = draft.reduce("total", {rows, width}, Reducer::Sum, {split.blocks},
                        [&](const Indices& at, const Indices& block) {
                          Expr total = part_({block[0], at[0], 0, at[1]});
                          for (int64_t way = 1; way < split.ways; ++way)
                            total = total + part_({block[0], at[0], way, at[1]});
                          return split.finish_block ? split.finish_block(total, block[0], at[1]) : total;
                        });
    result_ = draft.finish(sum_);
  }

  Algorithm algorithm() const {
    return {"gemv", result_, std::bind_front(&Gemv::schedule, *this), Tileable{.sum = sum_, .panel = panel_},
            "gemv"};
  }

 private:
  void schedule(Planner& planner, Tiling& tiling) const {
    const int64_t lanes = planner.lanes(part_);
    const auto keep_in_registers = [&](const Var& axis) {
      planner.unroll(planner.vectorize_by(planner.loop(axis), lanes));
    };
    // A second row finds the panel in the cache.
    tiling.cut({{result_.n(), panel_}});
    planner.attach(sum_, planner.loop(result_.m()), "local");
    keep_in_registers(result_.n());

    const LoopRef block = planner.loop(sum_.reduced.front());
    planner.reorder({block, planner.loop(sum_.n())});
    planner.attach(part_, block, "local");
    keep_in_registers(sum_.n());

    const Var& way = part_.m();
    const Loops steps = planner.loops_of(part_.reduced);
    planner.reorder(steps + planner.loops_of({way, part_.n()}));
    planner.unroll_all(Loops(steps.begin() + 1, steps.end()) + Loops{planner.loop(way)});
    keep_in_registers(part_.n());
    prefetch_ahead(planner, {part_, panel_}, steps.front(), prefetch_bytes_);
    tiling.share_out({}, static_cast<double>(depth_ * tiles_in(panel_, lanes)));
  }

  int64_t panel_;
  int64_t prefetch_bytes_;
  int64_t depth_;
  /// Over [block, row, way, column].
  StageRef part_;
  StageRef sum_;
  StageRef result_;
};

}  // namespace

int64_t ways_within(int64_t registers, int64_t panel, const Target& target) {
  const int64_t vectors = tiles_in(panel, target.lanes(DType::F32));
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(registers / vectors, 1)));
}

Algorithm split_k(Draft& draft, const SplitK& split) { return Gemv(draft, split).algorithm(); }

std::optional<Algorithm> gemv(Draft& draft) {
  if (!draft.contraction) return std::nullopt;
  const Contraction& contraction = *draft.contraction;
  // An image is so rarely one pixel that this is not worth a version.
  const bool is_image =
      std::ranges::count_if(contraction.m, [](const Axis& axis) { return !axis.extent.is_integer(); }) > 1 &&
      draft.node.as<graph::Conv>();
  if (!contraction.is_plain() || !contraction.batch.empty() || contraction.guard ||
      contraction.columns().is_integer(1) || is_image || !contraction.depth().front().is_integer() ||
      !draft.is_constant(contraction.right) || !draft.is_few(contraction.rows(), 1))
    return std::nullopt;

  // Each way reads its own stretch of the panel. A core fetches several streams faster than one.
  constexpr int64_t kMostStreams = 4;
  const int64_t depth = contraction.depth().front().integer();
  const Panels weights = pack_right(draft, contraction, choose_panel(draft));
  const int64_t ways = std::gcd(
      std::min(kMostStreams, ways_within(draft.target.vector_registers / 2, weights.width, draft.target)),
      depth);
  const auto term = [&](const SplitK::Point& at) {
    const Indices k{at.way * (depth / ways) + at.steps.front()};
    return contraction.multiply(contraction.left_at({at.row, at.column}, k), weights({}, k, at.column));
  };
  return split_k(draft, {.panel = weights.width, .ways = ways, .steps = {depth / ways}, .term = term});
}

}  // namespace ingot::plan
