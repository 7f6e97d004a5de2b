#pragma once

#include <optional>

#include "runtime/core/dtype.h"

namespace ingot::runtime {

/// A float format of at most eight bits. A code is the bits of one value.
struct NarrowFloat {
  DType dtype;
  int fraction_bits;
  int bias;
  /// The sign bit, or 0 in a format that has only positive powers of two.
  int sign;
  /// The code of the largest finite value. Greater magnitudes are infinity or NaN.
  int largest;
  std::optional<int> infinity;
  /// The usual code of NaN. Where it is the sign bit alone, there is no negative zero.
  std::optional<int> nan;

  double decode(int code) const;
};

/// The format, or null if `dtype` is not a narrow float.
const NarrowFloat* narrow_float(DType dtype);

}  // namespace ingot::runtime
