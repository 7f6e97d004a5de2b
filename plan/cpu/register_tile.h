#pragma once

// A model of a product's inner loop. Each step of it loads one row of a panel of the right operand into
// vectors, and multiplies those by one broadcast element from each of a few rows of the left operand.

#include "plan/vocabulary.h"

namespace ingot::plan {

struct RegisterTile {
  int64_t rows = 1;
  /// The width of a panel.
  int64_t columns = 1;
  /// For the whole product, counting what its partial panel wastes.
  double cycles = 0;
};

/// Where several CPUs share weights, those lie in strips of this many columns, whatever their vectors' width,
/// and a panel is a few strips.
inline constexpr int64_t kStripColumns = 16;
/// Whether weights of this many columns do. A few columns would be padded too much, and take little room
/// anyway.
bool has_strips(const Target& target, const Expr& columns);

/// The best tile for a product of [rows, depth] and [depth, columns].
RegisterTile choose_tile(const Target& target, DType dtype, const Expr& rows, const Expr& depth,
                         const Expr& columns);
/// The same once the right operand is packed.
RegisterTile choose_tile_for_panel(const Target& target, DType dtype, const Expr& rows, int64_t panel);

/// The cycles of a product whose weights come from main memory, and are prefetched while it is computed.
double with_streaming(double cycles, int64_t weight_bytes);

/// Asks a knob for the width of the panels of a product with this many columns.
int64_t choose_panel(Knobs& knobs, const std::string& name, int64_t usual, const Target& target, DType dtype,
                     const Expr& columns);
/// The most rows whose sums fit in registers.
int64_t most_tile_rows(const Target& target, DType dtype, int64_t panel);

}  // namespace ingot::plan
