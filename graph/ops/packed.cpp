#include "graph/ops/packed.h"

#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/hints.h"

namespace ingot::graph {
namespace {

Shape first(const Shape& items, size_t count) {
  return {items.begin(), items.begin() + static_cast<ptrdiff_t>(count)};
}
Shape after(const Shape& items, size_t count) {
  return {items.begin() + static_cast<ptrdiff_t>(count), items.end()};
}

/// A copy of the input with its padding written out, in the order of dimensions that `layout` gives.
Buffer padded_copy(Definition& definition, const Buffer& input, const Window& window,
                   const Permutation& layout, const Expr& fill) {
  Shape shape = input->shape;
  for (size_t i = 0; i < window.size(); ++i)
    shape[i + 1] = window[i].pad_before + shape[i + 1] + window[i].pad_after;
  Buffer padded = definition.compute("padded", permute(shape, layout), [&](const Indices& permuted) {
    const Indices at = permute(permuted, inverse(layout));
    Window single_cells = window;
    for (WindowAxis& axis : single_cells) axis.stride = 1;
    const Guarded element = under_window(input, single_cells, at, Indices(window.size(), 0), at.back());
    return tir::if_else(element.condition, element.value, fill);
  });
  definition.annotate(tir::hint::kStored, "true");
  return padded;
}

struct PackedConv final : Operator {
  std::string name() const override { return "conv"; }
  std::string attributes() const override { return conv.attributes() + ", packed"; }

  void define(Definition& definition) const override {
    const Buffer& input = definition.input(0);
    const Buffer& weight = definition.input(1);
    const Shape pixels = joined({input->shape[0]}, window_extents(definition, input->shape, conv.window));
    const Shape depth = batch_of(after(weight->shape, 2), 1);
    const Expr group_inputs = is_planar ? depth.front() : depth.back();

    Window window = conv.window;
    const bool is_padded = std::ranges::any_of(window, &WindowAxis::is_padded);
    const Permutation layout =
        is_planar && is_padded ? inverse(channels_last(input.rank())) : identity_permutation(input.rank());
    const Expr fill =
        definition.inputs().size() > 2 ? definition.input(2)({}) : tir::constant(input->dtype, 0);
    const Buffer source = is_padded ? padded_copy(definition, input, window, layout, fill) : input;
    for (WindowAxis& axis : window) axis.pad_before = 0;

    // There is no im2col buffer: a row of the left operand is read straight from under its window.
    const Shape shape{conv.groups, tir::product(pixels), group_outputs};
    const Buffer sum = panel_product(
        definition, shape, depth, weight->shape.back().integer(),
        [&](const Indices& row, const Indices& k) {
          Indices at = tir::unflatten_index(row[1], pixels);
          for (size_t i = 0; i < window.size(); ++i)
            at[i + 1] = window[i].source(at[i + 1], k[is_planar ? i + 1 : i]);
          at.push_back((conv.groups == 1 ? 0 : row[0] * group_inputs) + (is_planar ? k.front() : k.back()));
          return source(permute(at, layout));
        },
        [&](const Indices& group, const Expr& panel, const Indices& within) {
          return weight(joined({group[0], panel}, within));
        },
        arithmetic);
    definition.output(scatter_pixels(definition, sum, pixels, input->dtype));
    if (is_expansion) definition.annotate(tir::hint::kRole, "expansion");
  }

  Conv conv{{}, 1};
  Expr group_outputs;
  /// Whether the depth runs over channels and then cells, and not the other way round. That suits an image:
  /// its few channels would make short inner loops, and it arrives channels-first.
  bool is_planar = false;
  bool is_expansion = false;
  /// Its padding is the third input.
  Arithmetic arithmetic;
};

}  // namespace

Buffer pack_panels(Definition& definition, const Buffer& matrix, size_t batch_rank, int64_t panel) {
  const Expr columns = matrix->shape.back();
  const Shape shape = joined(joined(first(matrix->shape, batch_rank), {tir::ceil_div(columns, panel)}),
                             joined(batch_of(after(matrix->shape, batch_rank), 1), {panel}));
  Buffer packed = definition.compute("packed", shape, [&](Indices at) {
    at.back() = at[batch_rank] * panel + at.back();
    at.erase(at.begin() + static_cast<ptrdiff_t>(batch_rank));
    return tir::if_else(at.back() < columns, matrix(at), tir::constant(matrix->dtype, 0));
  });
  definition.annotate(tir::hint::kStored, "true");
  return packed;
}

Value pack_panels(Builder& builder, const Value& matrix, size_t batch_rank, int64_t panel) {
  return builder.define("pack", {matrix}, [=](Definition& definition) {
    definition.output(pack_panels(definition, definition.input(0), batch_rank, panel));
  })[0];
}

Buffer panel_product(Definition& definition, const Shape& shape, const Shape& depth, int64_t panel,
                     const std::function<Expr(const Indices&, const Indices&)>& left,
                     const std::function<Expr(const Indices&, const Expr&, const Indices&)>& right,
                     const Arithmetic& arithmetic) {
  Buffer sum = definition.reduce("sum", shape, Reducer::Sum, depth, [&](const Indices& at, const Indices& k) {
    return arithmetic.multiply(
        left(batch_of(at, 1), k),
        right(batch_of(at), tir::floor_div(at.back(), panel), joined(k, {tir::floor_mod(at.back(), panel)})));
  });
  definition.annotate(tir::hint::kPanel, std::to_string(panel));
  return sum;
}

Buffer panel_product(Definition& definition, const Buffer& left, const Buffer& packed, const Expr& columns,
                     const Arithmetic& arithmetic) {
  const Shape batch = aligned_shape({batch_of(left->shape), batch_of(packed->shape, 3)});
  return panel_product(
      definition, joined(batch, {left->shape.end()[-2], columns}), {left->shape.back()},
      packed->shape.back().integer(),
      [&](const Indices& row, const Indices& k) {
        return batched(left, batch_of(row, 1), {row.back(), k[0]});
      },
      [&](const Indices& at, const Expr& panel, const Indices& within) {
        return batched(packed, at, joined({panel}, within));
      },
      arithmetic);
}

Value packed_matmul(Builder& builder, const Value& left, const Value& right, const tir::Target& target,
                    tir::Knobs& knobs, const Arithmetic& arithmetic) {
  if (right.rank() == 2 && left.rank() > 2) {
    return with_batch_as_rows(builder, left, [&](const Value& rows) {
      return packed_matmul(builder, rows, right, target, knobs, arithmetic);
    });
  }
  const Expr depth = left.shape().back();
  const Expr columns = right.shape().back();
  const DType dtype = accumulator_of(left.dtype());
  const int64_t usual = tir::choose_tile(target, dtype, left.shape().end()[-2], depth, columns).columns;
  const int64_t panel = tir::choose_panel(knobs, "algorithm.panel", usual, target, dtype, columns);
  return builder.define(
      "matmul", {left, pack_panels(builder, right, right.rank() - 2, panel)}, [=](Definition& definition) {
        const Buffer sum =
            panel_product(definition, definition.input(0), definition.input(1), columns, arithmetic);
        definition.output(definition.compute("matmul", sum->shape, [&](const Indices& at) {
          return tir::cast(definition.input(0)->dtype, sum(at));
        }));
      })[0];
}

tir::RegisterTile packed_conv_tile(const Conv& conv, const Value& input, const Value& weight,
                                   const tir::Target& target) {
  Definition scratch({});
  const Shape pixels = joined({input.shape()[0]}, window_extents(scratch, input.shape(), conv.window));
  return tir::choose_tile(target, accumulator_of(input.dtype()), tir::simplify(tir::product(pixels)),
                          tir::product(after(weight.shape(), 1)), weight.shape()[0].integer() / conv.groups);
}

Value packed_conv(Builder& builder, const Conv& conv, const Value& input, const Value& weight,
                  const tir::Target& target, tir::Knobs& knobs, bool is_expansion,
                  const Arithmetic& arithmetic) {
  constexpr int64_t kMostPlanarChannels = 4;
  PackedConv op;
  op.conv = conv;
  op.is_expansion = is_expansion;
  op.arithmetic.multiply = arithmetic.multiply;
  op.group_outputs = weight.shape()[0].integer() / conv.groups;
  op.is_planar = conv.groups == 1 && weight.shape()[1].integer() <= kMostPlanarChannels;
  const int64_t usual = packed_conv_tile(conv, input, weight, target).columns;
  const int64_t panel = tir::choose_panel(knobs, "algorithm.panel", usual, target,
                                          accumulator_of(input.dtype()), op.group_outputs);

  // From [groups, outputs, inputs, cells...] to [groups, depth..., outputs].
  const Value grouped =
      reshape(builder, weight, joined({conv.groups, op.group_outputs}, after(weight.shape(), 1)));
  Permutation order = identity_permutation(grouped.rank());
  if (!op.is_planar) std::rotate(order.begin() + 2, order.begin() + 3, order.end());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  std::vector<Value> inputs{input, pack_panels(builder, transpose(builder, grouped, order), 1, panel)};
  if (arithmetic.padding && std::ranges::any_of(conv.window, &WindowAxis::is_padded))
    inputs.push_back(arithmetic.padding);
  return builder.emit(std::move(op), std::move(inputs));
}

Value depthwise_conv(Builder& builder, const Window& window, const Value& input, const Value& weight) {
  Permutation cells_first = identity_permutation(weight.rank());
  std::rotate(cells_first.begin(), cells_first.begin() + 1, cells_first.end());
  return builder.define(
      "depthwise", {input, transpose(builder, weight, cells_first)}, [=](Definition& definition) {
        const Buffer& data = definition.input(0);
        const Shape shape = joined(joined({data->shape[0]}, window_extents(definition, data->shape, window)),
                                   {data->shape.back()});
        const Buffer sum = definition.reduce(
            "sum", shape, Reducer::Sum, kernel_shape(window), [&](const Indices& at, const Indices& cell) {
              const Guarded element = under_window(data, window, at, cell, at.back());
              return Guarded(
                  widen(element.value) * widen(definition.input(1)(joined(joined({0}, cell), {at.back()}))),
                  element.condition);
            });
        definition.output(definition.compute(
            "depthwise", shape, [&](const Indices& at) { return tir::cast(data->dtype, sum(at)); }));
        definition.annotate(tir::hint::kRole, "depthwise");
      })[0];
}

}  // namespace ingot::graph
