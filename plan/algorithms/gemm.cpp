// Matrix products, and convolutions as products whose rows are output pixels. There is no im2col buffer: a
// row of the left operand is read straight from under its window.
//
// What varies is the order of the register tiles, which decides what stays in the second-level cache. If all
// of the right operand fits there, each tile of rows meets every panel in turn, and the left operand is read
// just once. Otherwise each panel meets a block of rows, and the right operand is read once a block.

#include "plan/algorithms/gemm.h"

#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/cpu/product.h"
#include "plan/tiling.h"

namespace ingot::plan {
namespace {

/// Into how many blocks the outermost axis of the depth is cut. A panel that would crowd the left operand out
/// of the cache is taken a block at a time.
int64_t choose_depth_blocks(Draft& draft, const Contraction& contraction, int64_t panel) {
  const Expr depth = simplify(product(contraction.depth()));
  if (!depth.is_integer()) return 1;
  const int64_t panel_bytes = depth.integer() * panel * bytes_of(contraction.term.dtype());
  const int64_t outermost = contraction.depth().front().integer();
  std::vector<int64_t> counts;
  for (int64_t count = 1;
       count <= outermost && (count == 1 || panel_bytes / count >= draft.target.level1_bytes / 2); ++count) {
    if (outermost % count == 0) counts.push_back(count);
  }
  const bool is_deep = panel_bytes > draft.target.level2_bytes && ample_estimate(contraction.rows()) >= 32;
  return draft.kernel.knobs().choose("algorithm.depth_blocks", is_deep ? counts.back() : 1, counts);
}

class Gemm {
 public:
  Gemm(Draft& draft, const Contraction& contraction, const Panels& right, Packing packing)
      : right_(right), packing_(packing), depth_(simplify(product(contraction.depth()))) {
    const int64_t blocks = packing == Packing::Whole && !contraction.guard
                               ? choose_depth_blocks(draft, contraction, right.width)
                               : 1;
    if (blocks == 1) {
      product_ = sum_panels(draft, contraction, right);
    } else {
      sum_in_blocks(draft, contraction, blocks);
    }
    result_ = draft.finish(total_ ? total_ : product_.sum);
  }

  Gemm(Draft& draft, const PanelProduct& product, const Panels& right, const Draft::Element& element,
       OperandSchedule operands)
      : right_(right),
        packing_(Packing::Whole),
        depth_(simplify(tir::product(right.depth()))),
        product_(product),
        operands_(std::move(operands)),
        is_one_row_(draft.is_constant(draft.contraction->right) && !draft.node.as<graph::Conv>() &&
                    draft.is_few(draft.contraction->rows(), 1)),
        result_(draft.finish(element)) {}

  Algorithm algorithm() const {
    constexpr int64_t kStripRows = 12;
    Algorithm algorithm{"gemm", result_, std::bind_front(&Gemm::schedule, *this)};
    if (!total_)
      algorithm.tileable = {product_.whole(), result_.m(), kStripRows, right_.width, column_bytes()};
    if (is_one_row_) algorithm.kernel_name = "gemv";
    return algorithm;
  }

 private:
  /// Each block of the depth is one more product of a batch, and a second stage adds those up.
  void sum_in_blocks(Draft& draft, const Contraction& contraction, int64_t blocks) {
    const Shape shape = contraction.shape();
    Shape depth = contraction.depth();
    depth.front() = depth.front().integer() / blocks;
    product_ = sum_panels(
        draft, joined({blocks}, shape), depth, right_.width, [&](const Indices& in_block, Indices k) {
          const Indices at(in_block.begin() + 1, in_block.end());
          k.front() = in_block.front() * depth.front() + k.front();
          return contraction.multiply(contraction.left_at(at, k), right_(batch_of(at), k, at.back()));
        });
    total_ = draft.reduce(
        "total", shape, Reducer::Sum, {blocks},
        [&](const Indices& at, const Indices& block) { return product_.sum(joined(block, at)); });
  }

  int64_t column_bytes() const { return ample_estimate(depth_) * bytes_of(product_.sum.buffer->dtype); }

  void schedule(Planner& planner, Tiling& tiling) const {
    Knobs& knobs = planner.knobs();
    const int64_t tile_rows = is_one_row_ ? 1 : choose_tile_rows(planner, product_);
    const int64_t cache = planner.target().level2_bytes / 2;
    const int64_t bytes = tiling.column_bytes(column_bytes());
    const bool by_panels = total_ || is_one_row_ ||
                           knobs.toggle("product.panels_outside",
                                        bytes * ample_estimate(planner.extent(result_.n())) > cache / 2);

    Tile tile = one_of_each(result_.batch());
    tile.emplace_back(result_.m(), by_panels && !is_one_row_
                                       ? choose_block_rows(planner, tile_rows, cache / bytes)
                                       : tile_rows);
    if (by_panels) tile.emplace_back(result_.n(), right_.width * (total_ ? choose_block_panels(planner) : 1));
    const LoopRef in_tile = tiling.cut(tile).back();
    if (total_) {
      planner.attach(total_, in_tile);
      planner.reorder(planner.loops_of(total_.reduced) + planner.loops_of(total_.spatial));
      planner.vectorize_by(planner.loop(result_.n()), planner.lanes(result_));
    }
    const ProductLoops loops = tile_product(planner, product_, total_ ? total_ : result_, tile_rows,
                                            by_panels ? TileOrder::PanelsOutside : TileOrder::RowsOutside);

    // Strips overhang the image. Those that do not get an epilogue with no guards.
    if (tiling.overlaps()) planner.annotate(loops.row_tiles, kPeelAnnotation, "true");

    const bool is_panel_in_cache = by_panels && packing_ == Packing::ByPanel;
    // A single row uses up a panel faster than prefetches could be issued for the next.
    if (is_one_row_) {
      constexpr int64_t kAheadBytes = 4096;
      prefetch_ahead(planner, product_, loops.depth.back(), kAheadBytes);
    } else if (by_panels && !is_panel_in_cache &&
               knobs.toggle("product.prefetch_panel", ample_estimate(planner.extent(result_.m())) > 1)) {
      prefetch_next_panel(planner, loops, depth_ * right_.width);
    }
    if (tile_rows > 1 && !total_ && knobs.toggle("product.prefetch_epilogue", false))
      prefetch_epilogue(planner, loops, result_);
    if (operands_) {
      const bool has_own_rows = !by_panels && !tiling.is_guest();
      operands_(planner, has_own_rows ? std::optional(in_tile) : std::nullopt);
      // Such products are too quick for the hardware's own prefetching to keep up.
      if (has_own_rows && knobs.toggle("product.prefetch_rows", true)) {
        for (const StageRef& stage : {product_.left, result_})
          prefetch_next_rows(planner, loops, stage, in_tile);
      }
    } else {
      schedule_packing(planner, right_, is_panel_in_cache ? std::optional(in_tile) : std::nullopt);
    }

    const double work =
        static_cast<double>(tile_rows * tiles_in(right_.width, planner.lanes(product_.sum))) *
        (static_cast<double>(ample_estimate(depth_)) + work_of(planner.get(planner.block(result_))));
    tiling.share_out(by_panels ? Loops{loops.panels, loops.row_tiles} : Loops{loops.row_tiles, loops.panels},
                     work);
  }

  /// The rows that meet each panel. The blocks are as equal as whole register tiles allow.
  Expr choose_block_rows(Planner& planner, int64_t tile_rows, int64_t fitting_rows) const {
    constexpr int64_t kFewestRows = 256;
    const Expr tiles = simplify(ceil_div(planner.extent(result_.m()), tile_rows));
    const int64_t usual = total_ ? kFewestRows / 2 : std::max(fitting_rows, kFewestRows);
    const int64_t all_rows = ample_estimate(tiles) * tile_rows;
    const int64_t rows = planner.knobs().choose(
        "product.block_rows", usual,
        doublings(32, std::min<int64_t>(all_rows <= usual ? all_rows - 1 : 2 * all_rows, 4096)));
    if (total_ && !tiles.is_integer()) return rows / tile_rows * tile_rows;
    const Expr blocks = ceil_div(tiles, rows / tile_rows);
    return simplify(maximum(ceil_div(tiles, maximum(blocks, 1)), 1) * tile_rows);
  }

  /// The panels that meet each block of the depth while the left operand's part of it is in cache.
  int64_t choose_block_panels(Planner& planner) const {
    const int64_t panels = tiles_in(ample_estimate(planner.extent(result_.n())), right_.width);
    return planner.knobs().choose("product.block_panels", std::clamp<int64_t>(panels / 2, 1, 8),
                                  doublings(1, std::min<int64_t>(panels, 32)));
  }

  Panels right_;
  Packing packing_;
  Expr depth_;
  PanelProduct product_;
  /// Null if they need no more than packing.
  OperandSchedule operands_;
  bool is_one_row_ = false;
  /// Only where the depth is cut into blocks.
  StageRef total_;
  StageRef result_;
};

}  // namespace

int64_t choose_panel(Draft& draft) {
  const Contraction& contraction = *draft.contraction;
  const DType dtype = contraction.term.dtype();
  const int64_t usual = choose_tile(draft.target, dtype, contraction.rows(), product(contraction.depth()),
                                    contraction.columns())
                            .columns;
  if (draft.kernel.has_versions()) return usual;
  return choose_panel(draft.kernel.knobs(), "algorithm.panel", usual, draft.target, dtype,
                      contraction.columns());
}

Algorithm gemm_on_panels(Draft& draft, const Contraction& contraction, const Panels& right, Packing packing) {
  return Gemm(draft, contraction, right, packing).algorithm();
}

Algorithm gemm_on_product(Draft& draft, const PanelProduct& product, const Panels& right,
                          const Draft::Element& element, OperandSchedule operands) {
  return Gemm(draft, product, right, element, std::move(operands)).algorithm();
}

std::optional<Algorithm> gemm(Draft& draft) {
  if (!draft.contraction) return std::nullopt;
  const Contraction& given = *draft.contraction;
  const bool is_constant = draft.is_constant(given.right);
  // A matrix times a vector is so many dot products. And packing at run time costs as much as a row or two.
  const bool is_dots = given.columns().is_integer(1) &&
                       ample_estimate(given.depth().front()) >= draft.target.lanes(given.term.dtype());
  if (given.is_plain() && (is_dots || (!is_constant && draft.is_few(given.rows(), 1)))) return std::nullopt;

  const Contraction contraction = with_left_packed(draft, given);
  const Panels packed = pack_right(draft, contraction, choose_panel(draft));
  // Widening in the inner loop would take slots from the multiplications.
  constexpr int64_t kRowsWorthWidening = 32;
  if (!is_constant || !draft.loads_short_floats(given.right) ||
      ample_estimate(given.rows()) < kRowsWorthWidening)
    return gemm_on_panels(draft, contraction, packed, Packing::Whole);
  Panels wide = packed;
  wide.stage = draft.store("wide", packed.stage.buffer->shape,
                           [&](const Indices& at) { return widen(packed.stage(at)); });
  draft.keep_for_run_time(wide.stage);
  return gemm_on_panels(draft, contraction, wide, Packing::ByPanel);
}

}  // namespace ingot::plan
