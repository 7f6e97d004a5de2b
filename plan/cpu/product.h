#pragma once

// The inner tile of every product on a CPU. A register tile runs through the whole depth and then through the
// stage that takes its sums, so each result is stored once.

#include "plan/cpu/register_tile.h"
#include "plan/layout/panels.h"

namespace ingot::plan {

/// The stage `sum[batch..., m, n]` of a product whose right operand lies in panels.
struct PanelProduct {
  /// The stage that holds the product.
  const StageRef& whole() const { return total ? total : sum; }

  StageRef sum;
  int64_t panel = 0;
  /// Only where parts of the depth have scales of their own. `sum` then has leading axes for the part, over
  /// which this reduces.
  StageRef total;
  /// Null, or the stage over [batch..., m, ...] that first reads the left operand, on its way to another
  /// form.
  StageRef left;
  /// How many of the depth's last axes are unrolled.
  size_t unrolled_axes = 0;
  /// The registers that the operands take beside the usual ones.
  int64_t extra_registers = 0;
};

/// `term` is as for a reduction.
PanelProduct sum_panels(Draft& draft, const Shape& shape, const Shape& depth, int64_t panel,
                        const std::function<Guarded(const Indices&, const Indices&)>& term);
PanelProduct sum_panels(Draft& draft, const Contraction& contraction, const Panels& right);

/// The loops over the register tiles of a product, and what is needed to prefetch for it.
struct ProductLoops {
  PanelProduct product;
  int64_t rows = 1;
  LoopRef row_tiles;
  LoopRef panels;
  /// The inner one of those two.
  LoopRef tile;
  /// Over the parts of the depth, and within one.
  Loops parts;
  Loops depth;
  /// The steps that one iteration of the depth's last loop makes.
  int64_t unroll = 1;
};

enum class TileOrder : uint8_t { RowsOutside, PanelsOutside };

/// Asks a knob for the height of a register tile.
int64_t choose_tile_rows(Planner& planner, const PanelProduct& product);
/// Tiles the last two axes of `consumer`, and computes the product in registers for each tile.
ProductLoops tile_product(Planner& planner, const PanelProduct& product, const StageRef& consumer,
                          int64_t tile_rows, TileOrder order);

/// For each strip of the panel, the load of the right operand at the first iteration of the loops within
/// `loop`.
std::vector<Access> first_of_strips(const Planner& planner, const PanelProduct& product, const LoopRef& loop);
/// Makes the tiles that share a panel bring into cache, a part each, what lies `distance` elements further
/// on.
void prefetch_next_panel(Planner& planner, const ProductLoops& loops, const Expr& distance);
/// Makes a tile of rows, while it meets the panels, bring into cache what a stage under `rows` will read for
/// the next.
void prefetch_next_rows(Planner& planner, const ProductLoops& loops, const StageRef& stage,
                        const LoopRef& rows);
/// Has each iteration of `step` ask for the row of the panel that lies some bytes ahead of its own.
void prefetch_ahead(Planner& planner, const PanelProduct& product, const LoopRef& step, int64_t usual_bytes);
/// Makes each tile start by asking for what its consumer will load and store. The rows lie too far apart for
/// the hardware to foresee them.
void prefetch_epilogue(Planner& planner, const ProductLoops& loops, const StageRef& consumer);

}  // namespace ingot::plan
