#pragma once

// Quantization is elementwise arithmetic, and fuses and moves through transposes as such. What is here is
// the one way to write it, so that passes can find it again.

#include <optional>

#include "graph/ops/window.h"

namespace ingot::graph {

inline bool is_byte(DType dtype) { return dtype == DType::I8 || dtype == DType::U8; }

/// The numbers `(data - zero_point) * scale`. The two parameters broadcast against the data.
struct Quantized {
  Value data;
  /// Of the data's dtype, or null for zero.
  Value zero_point;
  /// Null where the numbers are the i32 differences themselves.
  Value scale;

  bool is_bytes() const { return is_byte(data.dtype()); }
};

/// Rounds `input / scale` to even, adds the zero point, and saturates to its dtype. The first two are f32.
Value quantize(Builder& builder, const Value& input, const Value& scale, const Value& zero_point);
/// Whether the node is what `quantize` made. Its inputs are in the same order.
bool is_quantize(const Node& node);

/// The numbers as `dtype`. The data is of any integer type, the narrow ones included.
Value dequantize(Builder& builder, const Quantized& numbers, DType dtype = DType::F32);
/// `data - zero_point` as i32.
Value centre(Builder& builder, const Quantized& numbers);

/// `product - zero_point * sums`: what centring one operand would have given, from the other's sums along the
/// depth.
Value less_zero_point(Builder& builder, const Value& product, const Value& zero_point, const Value& sums);

/// An exact product as f32, times the scale that was taken out of it.
Value rescale(Builder& builder, const Value& product, const Value& scale);
bool is_rescale(const Node& node);

/// What the node dequantizes, if it is what `dequantize` made.
std::optional<Quantized> as_dequantize(const Builder& builder, const Node& node);
/// Undoes `dequantize`, or `centre` of bytes, looking through transposes and reshapes. It may add nodes.
std::optional<Quantized> as_quantized(Builder& builder, const Value& value);

/// The two operands of an i32 product or convolution, if both are centred bytes.
std::optional<std::pair<Quantized, Quantized>> byte_operands(Builder& builder, const Node& node);

/// Whether a convolution's weight has constant extents, and whole words of bytes in each group. A depthwise
/// one has no depth to speak of, and is better off in floats.
bool suits_bytes(const Conv& conv, const Shape& weight);
/// The same numbers with data of the other type of byte, if that is `dtype`. Two such changes cancel.
Quantized with_bytes(Builder& builder, const Quantized& numbers, DType dtype);
/// Turns i8 into u8 by adding 128, and u8 into i8 by taking it away.
Value flip_sign(Builder& builder, const Value& bytes);
/// What `flip_sign` was given to make this value, or null.
Value before_flip(const Builder& builder, const Value& bytes);

/// Questions about a scale or zero point, which may be null. Axes count from the end, the last being 1.
bool is_single(const Value& parameter);
bool is_uniform(const Value& parameter, size_t axis);
bool varies_only_along(const Value& parameter, size_t axis);

/// Whether the value is a constant, or one with its elements moved, that lies wholly in a range.
bool lies_within(const Builder& builder, Value value, double least, double greatest);

}  // namespace ingot::graph
