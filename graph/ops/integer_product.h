#pragma once

// Exact products and convolutions of bytes on a CPU. A few neighbours along the depth share a 32-bit word,
// and one dot-product instruction multiplies two words. So these are the panel products of packed.h, on
// words, and the same rule schedules them.

#include "graph/ops/quantized.h"
#include "graph/ops/window.h"
#include "tir/rules/knobs.h"
#include "tir/target.h"

namespace ingot::graph {

/// The product of the centred bytes, as i32.
Value integer_matmul(Builder& builder, const Quantized& left, const Quantized& right,
                     const tir::Target& target, tir::Knobs& knobs);
/// The same for a convolution that suits it. A depthwise one does not: it has no depth to speak of.
bool suits_integer_conv(const Conv& conv, const Shape& weight);
Value integer_conv(Builder& builder, const Conv& conv, const Quantized& input, const Quantized& weight,
                   const tir::Target& target, tir::Knobs& knobs);

/// The type of byte that the target's dot product takes on its left. On its right it takes i8.
DType left_bytes_of(const tir::Target& target);

}  // namespace ingot::graph
