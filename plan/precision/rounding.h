#pragma once

// Rounding floats to codes of 8 or 16 bits. The elements of a line share a scale, which is found from them as
// they arrive. So nothing is ever clipped, and one line has no effect on another.

#include "plan/algorithm.h"

namespace ingot::plan {

/// Floats over [line..., element...], or with `side_by_side` over [line..., element..., line].
struct Lines {
  StageRef values;
  /// The number of leading axes that tell lines apart.
  size_t rank = 0;
  bool side_by_side = false;
  /// Null, or whether a line is needed at all.
  Draft::Element is_needed;
};

/// An element stands for `code * scale + offset`.
struct Rounding {
  /// As an i32, at the indices of the values.
  Draft::Element code;
  /// These are over the lines. Either is null if the code has no such thing.
  StageRef scale;
  StageRef offset;
  /// In order, from the values on.
  std::vector<StageRef> stages;
};

/// The most elements of a line of 16-bit integers. Rounding then moves a line by less than 2^-11 of its norm.
inline constexpr int64_t kLongestLineOfShorts = 512;
/// The scale of such a line is this many of its steps, which keeps it a normal float wherever the line's peak
/// is one.
inline constexpr double kStepsInScale = 1024;

/// The L2 norm of a line's codes is below the root of 2^31. By the Cauchy-Schwarz inequality no sum of
/// products of two lines overflows. A line with a NaN has that as its scale, and one with infinities keeps
/// only those.
Rounding round_to_shorts(Draft& draft, const Lines& lines);
/// Codes from `-largest` to `largest`.
Rounding round_to_bytes(Draft& draft, const Lines& lines, int largest);
/// Codes of `dtype` that span each line from its least element to its greatest. Zero stays exact.
Rounding round_to_range_of_bytes(Draft& draft, const Lines& lines, DType dtype);
/// The codes are the bits of the nearest bf16.
Rounding round_to_bfloats(const Lines& lines);

}  // namespace ingot::plan
