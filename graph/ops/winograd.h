#pragma once

// Winograd's F(m×m, 3×3). A tile of (m + 2)² inputs is transformed so that the convolution becomes one
// multiplication for each of its cells, and the result is transformed back to m² outputs. Summed over
// channels, each cell's multiplications are a matrix product. F(4×4) does a quarter of the direct method's
// multiplications with weights four times as large, and F(2×2) does 4/9 with weights 16/9 as large.
//
// The transforms mix a tile's inputs, though each output should depend on its own window alone. So a tile
// whose windows differ much in magnitude, or that is not finite, is computed directly.

#include "graph/ops/window.h"

namespace ingot::graph {

/// Whether the convolution is a dense 3×3 one with no stride or dilation, on f32.
bool has_winograd_form(const Conv& conv, const Value& weight);
/// Whether its weights are also at hand, and are such as training leaves: no whole numbers, and few zeros.
bool suits_winograd(const Conv& conv, const Value& weight);

/// How many tiles of `m` × `m` cover an output of shape [N, height, width, channels].
Expr count_winograd_tiles(const Shape& output, int64_t m);

/// Takes the operands of Conv. `m` is 2 or 4.
Value winograd_conv(Builder& builder, const Window& window, const Value& input, const Value& weight,
                    int64_t m, int64_t panel);

}  // namespace ingot::graph
