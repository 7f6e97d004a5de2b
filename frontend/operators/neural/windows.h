#pragma once

// The attributes that convolutions and pools share.

#include "frontend/operators/common.h"
#include "graph/ops/window.h"

namespace ingot::frontend {

using graph::Window;
using graph::WindowAxis;

/// A list with one entry for each of `count` places, each at least `least`, which is also their default.
std::vector<int64_t> window_attribute(const Call& call, const char* name, size_t count, int64_t least);
/// The strides, dilations and explicit pads of a window.
Window explicit_window(const Call& call, const std::vector<int64_t>& kernel);
/// The same with `auto_pad` applied, for an input of the shape [N, C, spatial...].
Window padded_window(const Call& call, const Shape& input, const std::vector<int64_t>& kernel);
/// The spatial extents of a convolution's weight.
std::vector<int64_t> kernel_of(const Call& call, const Value& weight);
/// How many times a window fits along a dimension.
inline Expr window_count(const WindowAxis& axis, const Expr& extent) {
  return floor_div(extent + axis.pad_before + axis.pad_after - axis.span(), axis.stride) + 1;
}

/// The convolution that the node's attributes describe, without a bias.
Value convolve(const Call& call, const Value& input, const Value& weight);
/// Adds the node's input `index`, if it has one, to each channel.
Value add_channel_bias(const Call& call, const Value& input, size_t index);

}  // namespace ingot::frontend
