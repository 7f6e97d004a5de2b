#pragma once

// What the standard's quantization operators share with ONNX Runtime's own.

#include "frontend/operators/math/conversion.h"

namespace ingot::frontend {

/// The parameters broadcast against the data. A zero point of `dequantized` may be null.
Value quantized(Builder& builder, const Value& input, const Value& scale, const Value& zero_point);
Value dequantized(Builder& builder, const Value& data, const Value& scale, const Value& zero_point,
                  DType dtype = DType::F32);

/// What DynamicQuantizeLinear gives: the bytes, their scale and their zero point.
std::vector<Value> dynamically_quantized(Builder& builder, const Value& input);

/// An operand of a product, less its zero point if there is one, in a type in which the product is exact.
Value centred(Builder& builder, const Value& operand, const Value& zero_point);
/// An exact product, times the scales of its two operands.
Value rescaled(Builder& builder, const Value& product, const Value& left_scale, const Value& right_scale);
/// The same, quantized again.
Value requantized(Builder& builder, const Value& product, const Value& left_scale, const Value& right_scale,
                  const Value& scale, const Value& zero_point);

/// An optional scale or zero point that has one value, or one for each column.
Value by_column(const Call& call, size_t index);

}  // namespace ingot::frontend
