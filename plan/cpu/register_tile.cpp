#include "plan/cpu/register_tile.h"

#include <algorithm>

#include "tir/arith/estimate.h"
#include "tir/target/instructions.h"

namespace ingot::plan {
namespace {

// What the cores of the last ten years have in common: two multiply-adds and two loads in a cycle, and four
// cycles until a sum is ready for the next.
constexpr double kPerCycle = 2;
constexpr double kLatency = 4;
/// A panel comes from the second-level cache while the next one is on its way there from memory.
constexpr double kCyclesPerStreamedVector = 3;
/// Each row's address takes a general register.
constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 4;

double cycles_per_step(int64_t rows, int64_t vectors) {
  const auto products = static_cast<double>(rows * vectors);
  const auto loads = static_cast<double>(rows + vectors);
  // Loads are not quite free even when there is room for them, and a panel's, which come from the
  // second-level cache, least of all.
  return std::max({products / kPerCycle, loads / kPerCycle, kLatency,
                   kCyclesPerStreamedVector * static_cast<double>(vectors)}) +
         0.04 * loads + 0.1 * static_cast<double>(vectors);
}

}  // namespace

double with_streaming(double cycles, int64_t weight_bytes) {
  constexpr double kBytesPerCycle = 6;
  const double streaming = static_cast<double>(weight_bytes) / kBytesPerCycle;
  return std::max(cycles, streaming) + 0.1 * std::min(cycles, streaming);
}

bool has_strips(const Target& target, const Expr& columns) {
  return target.shares_weights && columns.is_integer() && columns.integer() >= 8 * kStripColumns;
}

int64_t choose_panel(Knobs& knobs, const std::string& name, int64_t usual, const Target& target, DType dtype,
                     const Expr& columns) {
  const int64_t lanes = target.lanes(dtype);
  const int64_t most =
      std::min<int64_t>(target.vector_registers / 5, tiles_in(ample_estimate(columns), lanes));
  std::vector<int64_t> panels;
  for (int64_t vectors = 1; vectors <= most; ++vectors) panels.push_back(vectors * lanes);
  return knobs.choose(name, usual, panels);
}

int64_t most_tile_rows(const Target& target, DType dtype, int64_t panel) {
  const int64_t vectors = tiles_in(panel, target.lanes(dtype));
  const auto adds_dots = [](const MatrixInstruction& row) { return row.accumulates; };
  const bool accumulates =
      dtype == DType::I32 ? std::ranges::any_of(instructions_of(target), adds_dots) : target.has_fma;
  // Beside the sums: the panel's row, the broadcast element, and perhaps a product.
  const int64_t spare = target.vector_registers - vectors - (accumulates ? 1 : 2);
  return std::max<int64_t>(spare / vectors, 1);
}

RegisterTile choose_tile_for_panel(const Target& target, DType dtype, const Expr& rows, int64_t panel) {
  const int64_t vectors = tiles_in(panel, target.lanes(dtype));
  RegisterTile best;
  for (int64_t height = 1; height <= std::min(most_tile_rows(target, dtype, panel), kMostRows); ++height) {
    // A last, partial tile does only its own rows, at the price of a test for each.
    const int64_t left_over = rows.is_integer() ? rows.integer() % height : 0;
    const double cycles = static_cast<double>(estimate(rows) - left_over) / static_cast<double>(height) *
                              cycles_per_step(height, vectors) +
                          (left_over == 0 ? 0 : cycles_per_step(left_over, vectors) + 1);
    if (height == 1 || cycles < best.cycles) best = {height, panel, cycles};
  }
  return best;
}

RegisterTile choose_tile(const Target& target, DType dtype, const Expr& rows, const Expr& depth,
                         const Expr& columns) {
  const int64_t lanes = target.lanes(dtype);
  std::vector<int64_t> panels;
  for (int64_t part = std::min<int64_t>(4, lanes); part < lanes; part *= 2) panels.push_back(part);
  for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors) panels.push_back(vectors * lanes);
  const auto splits_a_strip = [](int64_t panel) { return panel % kStripColumns != 0; };
  const bool is_shared = has_strips(target, columns) && !std::ranges::all_of(panels, splits_a_strip);
  if (is_shared) std::erase_if(panels, splits_a_strip);
  RegisterTile best;
  for (const int64_t panel : panels) {
    RegisterTile tile = choose_tile_for_panel(target, dtype, rows, panel);
    tile.cycles *=
        static_cast<double>(tiles_in(ample_estimate(columns), panel)) * static_cast<double>(estimate(depth));
    // A last panel that needs more strips than the columns do gives this CPU a copy of its own.
    constexpr double kPriceOfCopy = 1.15;
    if (is_shared && tiles_in(columns.integer(), kStripColumns) % (panel / kStripColumns) != 0)
      tile.cycles *= kPriceOfCopy;
    if (panel == panels.front() || tile.cycles < best.cycles) best = tile;
  }
  return best;
}

}  // namespace ingot::plan
