// Operators that cut tensors apart, join them or extend them.

#include "frontend/operators/common.h"
#include "frontend/operators/tensors/concatenation.h"

namespace ingot::frontend {
namespace {

using graph::Slice;

/// The axes that a node names, or the first `count`.
std::vector<Expr> axes_or_leading(Builder& builder, std::vector<Expr> axes, size_t count, size_t rank) {
  if (axes.empty()) {
    for (size_t i = 0; i < count; ++i) axes.emplace_back(static_cast<int64_t>(i));
  }
  axis_flags(builder, axes, rank);
  return axes;
}

/// Counts a negative position from the end, then brings it within [low, high].
Expr clamped_position(const Expr& position, const Expr& extent, const Expr& low, const Expr& high) {
  if (position.is_integer() && position.integer() >= tir::kLargestSize) return high;
  if (position.is_integer() && position.integer() <= -tir::kLargestSize) return minimum(low, high);
  const Expr safe = is_computed_size(position) ? position : tamed(position);
  return simplify(clamp(select(safe < 0, safe + extent, safe), low, high));
}

/// Exporters write "to the end" as the largest i32 or i64, whichever way they step. The standard would make a
/// backward slice to there empty, but ONNX Runtime takes it to the front.
Expr backward_end(const Expr& end) {
  if (is_computed_size(end)) return end;
  return select(equal(end, INT32_MAX) | equal(end, INT64_MAX), -tir::kLargestSize, end);
}

Slice::Range slice_range(Builder& builder, const Expr& extent, const Expr& start, const Expr& end,
                         const Expr& given_step) {
  builder.require(not_equal(given_step, 0), "a step is 0");
  const Expr step = tamed(given_step);
  const Expr is_forward = step > 0;
  const Expr last = simplify(select(is_forward, extent, extent - 1));
  const Expr first = clamped_position(start, extent, 0, last);
  const Expr stop = clamped_position(simplify(select(is_forward, end, backward_end(end))), extent,
                                     simplify(select(is_forward, 0, -1)), last);
  const Expr count =
      ceil_div(select(is_forward, stop - first, first - stop), select(is_forward, step, -step));
  const Expr length = settle(builder, maximum(count, 0));
  // A slice of one element never takes its step, which may be too large to multiply by a stride.
  return {builder.simplify(first), length, length.is_integer(1) ? 1 : step};
}

Results convert_slice(const Call& call) {
  const Value& input = call.input(0);
  const size_t rank = input.rank();
  const std::vector<Expr> given_starts = call.integers("starts", 1);
  const std::vector<Expr> axes =
      axes_or_leading(call.builder, call.integers("axes", 3), given_starts.size(), rank);
  const std::vector<Expr> given_steps = call.has_input(4) ? call.integers_input(4) : Shape(axes.size(), 1);
  const std::vector<Expr> starts = on_axes(axes, given_starts, Shape(rank, 0));
  const std::vector<Expr> ends = on_axes(axes, call.integers("ends", 2), Shape(rank, tir::kLargestSize));
  const std::vector<Expr> steps = on_axes(axes, given_steps, Shape(rank, 1));
  std::vector<Slice::Range> ranges;
  for (size_t i = 0; i < rank; ++i) {
    const Expr& extent = input.shape()[i];
    const bool is_whole =
        starts[i].is_integer(0) && ends[i].is_integer(tir::kLargestSize) && steps[i].is_integer(1);
    ranges.push_back(is_whole ? Slice::Range{0, extent}
                              : slice_range(call.builder, extent, starts[i], ends[i], steps[i]));
  }
  return slice(call.builder, input, ranges);
}

Results convert_split(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const size_t axis = call.axis(input.rank(), 0);
  const Expr& extent = input.shape()[axis];
  const auto count = static_cast<int64_t>(call.output_count());
  Shape lengths = call.integers("split", 1, std::max(call.output_count(), kLongestList));
  if (lengths.empty() && count > 0) {
    // Since opset 18, the last part may be shorter.
    const Expr length = call.has("num_outputs") ? ceil_div(extent, count) : floor_div(extent, count);
    lengths.assign(count, length);
    if (call.has("num_outputs")) {
      for (int64_t i = 0; i < count; ++i) lengths[i] = clamp(extent - length * i, 0, length);
    }
  }
  if (lengths.size() != count || call.integer("num_outputs", count) != count) {
    throw Error("the number of parts differs from its {} outputs", count);
  }
  return split(builder, input, axis, lengths);
}

Results convert_concat(const Call& call) {
  const auto fallback = call.opset < 4 ? std::optional<int64_t>(1) : std::nullopt;
  return concat_skipping_empty(call.builder, call.inputs(), call.integer("axis", fallback));
}

Results convert_pad(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const size_t rank = input.rank();
  const std::vector<Expr> amounts = call.integers(call.has("paddings") ? "paddings" : "pads", 1);
  const std::vector<Expr> axes = axes_or_leading(builder, call.integers("axes", 3), rank, rank);
  if (amounts.size() != 2 * axes.size())
    throw Error("there are {} pads for {} axes", amounts.size(), axes.size());
  const Shape before = on_axes(axes, part(amounts, 0, axes.size()), Shape(rank, 0));
  const Shape after = on_axes(axes, part(amounts, axes.size()), Shape(rank, 0));

  using graph::PadMode;
  const std::string mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const PadMode kind = mode == "edge"      ? PadMode::Edge
                       : mode == "reflect" ? PadMode::Reflect
                       : mode == "wrap"    ? PadMode::Wrap
                                           : PadMode::Constant;
  const Value fill = is_given(call, 2) ? reshape(builder, call.input(2), {})
                                       : graph::scalar(input.dtype(), call.number("value", 0));
  return pad(builder, input, before, after, kind, fill);
}

/// The standard's own body fails on a shape of i32.
Results convert_center_crop_pad(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const size_t rank = input.rank();
  const std::vector<Expr> axes = axes_or_leading(builder, graph::to_shape(call.integers("axes")), rank, rank);
  const Shape wanted = on_axes(axes, settle(builder, call.integers_input(1)), input.shape());
  Shape before;
  Shape after;
  for (size_t i = 0; i < rank; ++i) {
    // An odd cell is added or removed at the end.
    const Expr extra = wanted[i] - input.shape()[i];
    before.push_back(select(extra < 0, ceil_div(extra, 2), floor_div(extra, 2)));
    after.push_back(extra - before[i]);
  }
  return pad(builder, input, before, after, graph::PadMode::Constant, {});
}

Results convert_tile(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const Shape repeats = settle(builder, call.integers_input(1));
  if (repeats.size() != input.rank())
    throw Error("there are {} repeats for {} dimensions", repeats.size(), input.rank());
  // Broadcasting along a new dimension before each old one needs no division.
  Shape spread;
  Shape repeated;
  Shape result;
  for (size_t i = 0; i < input.rank(); ++i) {
    const Expr& extent = input.shape()[i];
    if (!repeats[i].is_integer(1)) {
      spread.emplace_back(1);
      repeated.push_back(repeats[i]);
    }
    spread.push_back(extent);
    repeated.push_back(extent);
    result.push_back(repeats[i] * extent);
  }
  return reshape(builder, broadcast_to(builder, reshape(builder, input, spread), repeated),
                 settle(builder, result));
}

}  // namespace

OperatorTable slicing_operators() {
  return {
      {"CenterCropPad", convert_center_crop_pad},
      {"Concat", convert_concat},
      {"Pad", convert_pad},
      {"Slice", convert_slice},
      {"Split", convert_split},
      {"Tile", convert_tile},
  };
}

}  // namespace ingot::frontend
