#include "graph/ops/tiled.h"

#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/quantized.h"
#include "tir/ir/hints.h"

namespace ingot::graph {
namespace {

DType result_of(DType operand) { return is_byte(operand) ? DType::I32 : operand; }

/// Tensor cores and `dp4a` take several steps of the depth at once, so those should lie side by side.
bool wants_depth_last(DType dtype, const tir::Gpu& gpu) { return is_byte(dtype) || gpu.mma_depth(dtype) > 0; }

/// A transpose that stays a copy. It folds if the input is constant, and otherwise runs once, not for each
/// tile.
Value laid_out(Builder& builder, const Value& input, const Permutation& order) {
  if (order == identity_permutation(order.size())) return input;
  return builder.define("pack", {input}, [order](Definition& definition) {
    const Buffer& source = definition.input(0);
    definition.output(definition.compute("packed", permute(source->shape, order), [&](const Indices& at) {
      return source(permute(at, inverse(order)));
    }));
    definition.annotate(tir::hint::kStored, "true");
  })[0];
}

/// Windows overlap, so an input that arrives channels-first is better transposed once than in every fetch.
/// That is not so for the few channels of an image, which make no vector either way.
Value with_channels_together(Builder& builder, const Value& input, const Conv& conv, int64_t channels) {
  constexpr int64_t kFewestChannels = 16;
  const Node* node = builder.producer(input);
  const bool is_pointwise =
      std::ranges::all_of(conv.window, [](const WindowAxis& axis) { return axis.kernel == 1; });
  if (node == nullptr || !node->as<Transpose>() || builder.producer(node->inputs[0]) != nullptr ||
      is_pointwise || channels < kFewestChannels)
    return input;
  return laid_out(builder, Value(node->inputs[0]), Permutation(node->as<Transpose>()->permutation));
}

struct TiledConv final : Operator {
  std::string name() const override { return "conv"; }
  std::string attributes() const override { return conv.attributes() + ", tiled"; }

  void define(Definition& definition) const override {
    const Buffer& input = definition.input(0);
    const Buffer& weight = definition.input(1);
    const Shape pixels = joined({input->shape[0]}, window_extents(definition, input->shape, conv.window));
    const Shape depth = joined(kernel_shape(conv.window), {group_inputs});
    const Expr fill =
        definition.inputs().size() > 2 ? definition.input(2)({}) : tir::constant(input->dtype, 0);

    // There is no im2col buffer: a row of the left operand is read straight from under its window.
    const auto under = [&](const Indices& group, const Expr& pixel, const Expr& k) {
      const Indices cell = tir::unflatten_index(k, depth);
      const Guarded element = under_window(input, conv.window, tir::unflatten_index(pixel, pixels), cell,
                                           (conv.groups == 1 ? 0 : group[0] * group_inputs) + cell.back());
      const bool is_padded = std::ranges::any_of(conv.window, &WindowAxis::is_padded);
      return is_padded ? tir::if_else(element.condition, element.value, fill) : element.value;
    };
    const auto filter = [&](const Indices& group, const Expr& output, const Expr& k) {
      const Indices cell = tir::unflatten_index(k, depth);
      return weight(is_depth_last ? joined({group[0], output}, cell) : joined(joined(group, cell), {output}));
    };
    const Shape shape{conv.groups, tir::product(pixels), group_outputs};
    const Buffer sum = tiled_product(definition, shape, tir::product(depth), under, filter);
    definition.output(scatter_pixels(definition, sum, pixels, result_of(input->dtype)));
  }

  Conv conv{{}, 1};
  int64_t group_inputs = 0;
  int64_t group_outputs = 0;
  /// Whether the weight is [groups, outputs, cells..., inputs] rather than [groups, cells..., inputs,
  /// outputs].
  bool is_depth_last = false;
};

}  // namespace

Buffer tiled_product(Definition& definition, const Shape& shape, const Expr& depth,
                     const OperandElement& left, const OperandElement& right, int64_t step) {
  const Shape batch = batch_of(shape);
  const Expr length = definition.size(depth);
  const DType dtype = left(Indices(batch.size(), 0), 0, 0).dtype();
  // A constant depth gets the least step that every schedule can take. A symbolic one gets a good one.
  if (step == 0) step = int64_t{runtime::size_of(dtype) >= 4 ? 8 : 16} * (length.is_integer() ? 1 : 2);
  const Expr padded = definition.size(tir::ceil_div(length, step) * step);
  // A schedule names buffers, so those of a second product in one definition need names of their own.
  const auto earlier = std::ranges::count_if(
      definition.buffers(), [](const Buffer& buffer) { return buffer->name.starts_with("sum"); });
  const std::string suffix = earlier == 0 ? "" : std::to_string(earlier + 1);
  const auto operand = [&](std::string name, const Expr& extent, const OperandElement& element) {
    Buffer result =
        definition.compute(std::move(name), joined(batch, {extent, padded}), [&](const Indices& at) {
          const Expr value = element(batch_of(at), at.end()[-2], at.back());
          return padded == length ? value : tir::if_else(at.back() < length, value, tir::like(value, 0));
        });
    definition.annotate(tir::hint::kStored, "true");
    definition.keep_dtype();
    return result;
  };
  const Buffer rows = operand("left" + suffix, shape.end()[-2], left);
  const Buffer columns = operand("right" + suffix, shape.back(), right);
  Buffer sum = definition.reduce(
      "sum" + suffix, shape, Reducer::Sum, {padded}, [&](const Indices& at, const Indices& k) {
        const auto factor = [&](const Buffer& buffer, const Expr& index) {
          return widen(tir::cast(result_of(dtype), buffer(joined(batch_of(at), {index, k[0]}))));
        };
        return factor(rows, at.end()[-2]) * factor(columns, at.back());
      });
  definition.annotate(tir::hint::kRole, "product");
  return sum;
}

Value tiled_matmul(Builder& builder, const Value& left, const Value& right, const tir::Gpu& gpu) {
  if (right.rank() == 2 && left.rank() > 2) {
    return with_batch_as_rows(builder, left,
                              [&](const Value& rows) { return tiled_matmul(builder, rows, right, gpu); });
  }
  const bool is_depth_last = right->is_constant && wants_depth_last(right.dtype(), gpu);
  Permutation order = identity_permutation(right.rank());
  if (is_depth_last) std::swap(order.end()[-2], order.back());
  return builder.define("matmul", {left, laid_out(builder, right, order)}, [=](Definition& definition) {
    const Buffer& a = definition.input(0);
    const Buffer& b = definition.input(1);
    const Shape shape = joined(aligned_shape({batch_of(a->shape), batch_of(b->shape)}),
                               {a->shape.end()[-2], b->shape.end()[is_depth_last ? -2 : -1]});
    const Buffer sum = tiled_product(
        definition, shape, a->shape.back(),
        [&](const Indices& batch, const Expr& row, const Expr& k) { return batched(a, batch, {row, k}); },
        [&](const Indices& batch, const Expr& column, const Expr& k) {
          return batched(b, batch, is_depth_last ? Indices{column, k} : Indices{k, column});
        });
    definition.output(definition.compute(
        "matmul", shape, [&](const Indices& at) { return tir::cast(result_of(a->dtype), sum(at)); }));
  })[0];
}

Value tiled_conv(Builder& builder, const Conv& conv, const Value& input, const Value& weight,
                 const Value& fill, const tir::Gpu& gpu) {
  TiledConv op;
  op.conv = conv;
  op.group_inputs = weight.shape()[1].integer();
  op.group_outputs = weight.shape()[0].integer() / conv.groups;
  op.is_depth_last = wants_depth_last(weight.dtype(), gpu);

  // From [groups, outputs, inputs, cells...].
  const Value grouped = reshape(
      builder, weight, joined({conv.groups, op.group_outputs, op.group_inputs}, kernel_shape(conv.window)));
  Permutation order = identity_permutation(grouped.rank());
  std::rotate(order.begin() + 2, order.begin() + 3, order.end());
  if (!op.is_depth_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  std::vector<Value> inputs{with_channels_together(builder, input, conv, op.group_inputs),
                            laid_out(builder, grouped, order)};
  if (fill) inputs.push_back(fill);
  return builder.emit(std::move(op), std::move(inputs));
}

}  // namespace ingot::graph
