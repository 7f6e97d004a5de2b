#include "graph/ops/window.h"

#include <fmt/format.h>

#include <numeric>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/quantized.h"
#include "tir/arith/analyzer.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

/// How many cells of the window at `position` lie within [begin, end).
Expr cells_within(const WindowAxis& axis, const Expr& position, const Expr& begin, const Expr& end) {
  const auto cells_before = [&](const Expr& limit) {
    return tir::minimum(tir::maximum(tir::ceil_div(limit - axis.source(position, 0), axis.dilation), 0),
                        axis.kernel);
  };
  return cells_before(end) - cells_before(begin);
}

Value with_channels_last(Builder& builder, const Value& input,
                         const std::function<Value(const Value&)>& operation) {
  const Permutation order = channels_last(input.rank());
  return transpose(builder, operation(transpose(builder, input, order)), inverse(order));
}

Window simplified(Window window) {
  for (WindowAxis& axis : window) {
    axis.pad_before = tir::simplify(axis.pad_before);
    axis.pad_after = tir::simplify(axis.pad_after);
  }
  return window;
}

}  // namespace

std::string to_string(const Window& window) {
  std::vector<std::string> axes;
  for (const WindowAxis& axis : window) {
    std::string text = std::to_string(axis.kernel);
    if (axis.stride != 1) text += fmt::format(" stride {}", axis.stride);
    if (axis.dilation != 1) text += fmt::format(" dilation {}", axis.dilation);
    if (axis.is_padded()) text += " pads " + tir::to_string(Shape{axis.pad_before, axis.pad_after});
    axes.push_back(text);
  }
  return fmt::format("window=({})", fmt::join(axes, ", "));
}

Shape window_extents(Definition& definition, const Shape& input, const Window& window, bool round_up) {
  if (input.size() != window.size() + 2) {
    throw Error("a window of {} dimensions needs an input of rank {}, not {}", window.size(),
                window.size() + 2, input.size());
  }
  Shape extents;
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    if (axis.kernel < 1 || axis.stride < 1 || axis.dilation < 1) {
      throw Error("kernel sizes, strides and dilations must be positive, but here {}", to_string(window));
    }
    if (std::max(axis.kernel, axis.stride) > tir::kLargestSize ||
        axis.dilation > tir::kLargestSize / axis.kernel)
      throw Error("a window may span or step at most 2^48 cells, but here {}", to_string(window));
    check_pad(axis.pad_before);
    check_pad(axis.pad_after);
    const Expr padded = axis.pad_before + input[i + 1] + axis.pad_after;
    const Expr room = padded - axis.span();
    Expr extent = (round_up ? tir::ceil_div(room, axis.stride) : tir::floor_div(room, axis.stride)) + 1;
    if (round_up) extent = tir::minimum(extent, tir::ceil_div(axis.pad_before + input[i + 1], axis.stride));
    definition.require(extent >= 0, "the window spans {} cells, but the padded input has only {}",
                       {axis.span(), padded});
    extents.push_back(definition.size(extent));
  }
  return extents;
}

Shape kernel_shape(const Window& window) {
  Shape shape;
  for (const WindowAxis& axis : window) shape.emplace_back(axis.kernel);
  return shape;
}

Guarded under_window(const Buffer& input, const Window& window, const Indices& position, const Indices& cell,
                     const Expr& channel) {
  Indices at{position[0]};
  std::vector<Expr> inside;
  for (size_t i = 0; i < window.size(); ++i) {
    at.push_back(window[i].source(position[i + 1], cell[i]));
    inside.push_back((at.back() >= 0) & (at.back() < input->shape[i + 1]));
  }
  at.push_back(channel);
  return {input(at), tir::all_of(inside)};
}

std::string Conv::attributes() const {
  return to_string(window) + (groups == 1 ? "" : fmt::format(", groups={}", groups));
}

void Conv::define(Definition& definition) const {
  const Buffer& input = definition.input(0);
  const Buffer& weight = definition.input(1);
  const Shape extents = window_extents(definition, input->shape, window);
  if (weight.rank() != input.rank())
    throw Error("the weight has rank {}, but the input {}", weight.rank(), input.rank());
  // An instruction for bytes may want a sign on one side only.
  if (weight->dtype != input->dtype && !(is_byte(weight->dtype) && is_byte(input->dtype))) {
    throw Error("the weight is {}, but the input is {}", runtime::name_of(weight->dtype),
                runtime::name_of(input->dtype));
  }
  if (groups < 1) throw Error("the number of groups is {}", groups);
  const Expr outputs = weight->shape[0];
  const Expr depth = weight->shape[1];
  definition.require(tir::equal(depth * groups, input->shape.back()),
                     "the weight has {} input channels, but the input has {}",
                     {depth * groups, input->shape.back()});
  definition.require(tir::equal(tir::floor_mod(outputs, groups), 0),
                     "{} output channels do not divide into {} groups", {outputs, groups});
  for (size_t i = 0; i < window.size(); ++i) {
    definition.require(tir::equal(weight->shape[i + 2], window[i].kernel),
                       "the weight has a kernel extent of {}, not {}",
                       {weight->shape[i + 2], window[i].kernel});
  }

  const Shape pixels = joined({input->shape[0]}, extents);
  const Expr group_outputs = definition.size(tir::floor_div(outputs, groups));
  const bool is_padded = std::ranges::any_of(window, &WindowAxis::is_padded);
  // With an axis of their own, the groups are a batch of matrix products.
  const auto group_of = [&](const Indices& at) { return at[pixels.size()]; };
  const auto output_of = [&](const Indices& at) { return group_of(at) * group_outputs + at.back(); };
  const auto term = [&](const Indices& at, const Indices& k) {
    Guarded element =
        under_window(input, window, at, k, groups == 1 ? k.back() : group_of(at) * depth + k.back());
    if (is_padded && definition.inputs().size() > 2)
      element = tir::if_else(element.condition, element.value, definition.input(2)({}));
    const Expr factor = weight(joined({groups == 1 ? at.back() : output_of(at), k.back()}, batch_of(k, 1)));
    return Guarded(multiply(element.value, factor), is_padded ? element.condition : Expr());
  };
  const Shape domain = joined(pixels, groups == 1 ? Shape{outputs} : Shape{groups, group_outputs});
  const Buffer sum =
      definition.reduce("sum", domain, Reducer::Sum, joined(kernel_shape(window), {depth}), term);
  definition.output(definition.scatter("conv", joined(pixels, {outputs}), domain, [&](const Indices& at) {
    return Placed{groups == 1 ? at : joined(batch_of(at), {output_of(at)}), unwiden(input->dtype, sum(at))};
  }));
}

std::string Pool::name() const {
  return kind == Kind::Max ? "max_pool" : kind == Kind::Sum ? "sum_pool" : "average_pool";
}

std::string Pool::attributes() const {
  return to_string(window) + (round_up ? ", round_up" : "") +
         (kind == Kind::AverageWithPadding ? ", count_padding" : "");
}

void Pool::define(Definition& definition) const {
  const Buffer& input = definition.input(0);
  const Shape extents = window_extents(definition, input->shape, window, round_up);
  const Shape shape = joined(joined({input->shape[0]}, extents), {input->shape.back()});
  const Buffer total = definition.reduce("total", shape, kind == Kind::Max ? Reducer::Max : Reducer::Sum,
                                         kernel_shape(window), [&](const Indices& at, const Indices& cell) {
                                           const Guarded element =
                                               under_window(input, window, at, cell, at.back());
                                           return Guarded(widen(element.value), element.condition);
                                         });
  definition.output(definition.compute(name(), shape, [&](const Indices& at) {
    if (kind == Kind::Max || kind == Kind::Sum) return tir::cast(input->dtype, total(at));
    Expr count = 1;
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const Expr& extent = input->shape[i + 1];
      count = count * (kind == Kind::Average
                           ? cells_within(axis, at[i + 1], 0, extent)
                           : cells_within(axis, at[i + 1], -axis.pad_before, extent + axis.pad_after));
    }
    return tir::cast(input->dtype, total(at) / tir::cast(total->dtype, count));
  }));
}

Value conv(Builder& builder, const Value& input, const Value& weight, Window window, int64_t groups) {
  return with_channels_last(builder, input, [&](const Value& data) {
    return builder.emit(Conv(simplified(std::move(window)), groups), {data, weight});
  });
}

Value pool(Builder& builder, const Value& input, Pool::Kind kind, Window window, bool round_up) {
  return with_channels_last(builder, input, [&](const Value& data) {
    return builder.emit(Pool(kind, simplified(std::move(window)), round_up), {data});
  });
}

}  // namespace ingot::graph
