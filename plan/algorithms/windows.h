#pragma once

// What the algorithms for depthwise convolutions and pools share.

#include "graph/ops/movement.h"
#include "plan/algorithm.h"

namespace ingot::plan {

/// The order of an image's axes, given with the channels last, in which vectors run along the last. A few
/// channels could not fill one, so they go in front of the rows.
graph::Permutation order_for_vectors(const Draft& draft, const Shape& shape);

/// The values of the axes of a pool's own reduction, at a position whose axes are in `order`, and perhaps at
/// one cell of its window.
Substitution point_of_pool(const Draft& draft, const graph::Permutation& order, const Indices& at,
                           const Indices& cell = {});

}  // namespace ingot::plan
