#pragma once

// Conversions between all dtypes. The tensor IR knows the narrow ones only as bytes, so their meaning is
// here.

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// How a value that a narrow float cannot hold is converted to it.
struct NarrowRounding {
  /// Whether one that is too large gives the largest value, rather than infinity or NaN.
  bool saturates = true;
  /// For f8e8m0: "up", "down" or "nearest".
  std::string mode = "up";
};

/// Converts an element, as ONNX's Cast does.
Expr convert(DType dtype, const Expr& element, const NarrowRounding& rounding = {});
Value convert(Builder& builder, const Value& input, DType dtype, const NarrowRounding& rounding = {});

/// Whether it is a narrow integer or an ordinary one.
bool holds_integers(DType dtype);
/// The least and greatest values of such a dtype, of at most 32 bits.
std::pair<int64_t, int64_t> integer_range(DType dtype);

}  // namespace ingot::frontend
