#pragma once

// Each of these defines the draft's node and returns its schedule, or defines nothing if it does not apply.

#include "plan/algorithm.h"

namespace ingot::plan {

/// An online softmax over tiles of keys, which never holds more than a tile's scores.
std::optional<Algorithm> attention(Draft& draft);
/// A product with weights that are quantized in blocks, by a left operand that may be rounded to bytes.
std::optional<Algorithm> block_dots(Draft& draft);
/// One output channel to each input channel: vectors run across the channels.
std::optional<Algorithm> depthwise(Draft& draft);
/// Any contraction, in register tiles over panels of the right operand.
std::optional<Algorithm> gemm(Draft& draft);
/// One row by constant weights, which is bound by reading those.
std::optional<Algorithm> gemv(Draft& draft);
/// Any contraction on a GPU, through shared memory and registers or tensor cores.
std::optional<Algorithm> gpu_gemm(Draft& draft);
/// A product with weights that are quantized in blocks, and are widened only in registers or in cache.
std::optional<Algorithm> narrow_weights(Draft& draft);
/// Any pool. One of many channels can take its input a strip at a time.
std::optional<Algorithm> pool(Draft& draft);
/// A product or convolution of floats that has leeway, on operands that are rounded to fewer bits.
std::optional<Algorithm> rounded_gemm(Draft& draft);
/// A pool whose windows are large and overlap, one axis at a time.
std::optional<Algorithm> separable_pool(Draft& draft);
/// 3×3 convolutions with fewer multiplications.
std::optional<Algorithm> winograd(Draft& draft);

}  // namespace ingot::plan
