#pragma once

// What a model may ask of the importer. Each limit is far above real models, and keeps a small file from
// costing hours or all memory. `graph::check_size` limits the elements of a tensor.

#include <cstddef>

#include "frontend/faults.h"
#include "runtime/core/shape.h"

namespace ingot::frontend {

using runtime::kLargestRank;

/// Of function calls and subgraphs together.
inline constexpr int kDeepestNesting = 64;
/// With each call of a function replaced by its body.
inline constexpr size_t kMostNodes = 1'000'000;
/// Of the shapes, axes, pads and scales that arrive as tensors.
inline constexpr size_t kLongestList = 2 * kLargestRank;
/// All of a model's sparse tensors, once they are filled in. Dense ones in its file could take as much.
inline constexpr size_t kMostSparseBytes = size_t{2} << 30;

inline void check_rank(size_t rank) {
  if (rank > kLargestRank)
    throw Error("a tensor of {} dimensions has too many: the limit is {}", rank, kLargestRank);
}

inline void check_nesting(int depth) {
  if (depth > kDeepestNesting)
    throw Refusal("functions and subgraphs are nested more than {} deep", kDeepestNesting);
}

}  // namespace ingot::frontend
