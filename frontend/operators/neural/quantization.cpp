#include "frontend/operators/neural/quantization.h"

#include "frontend/operators/neural/windows.h"
#include "graph/ops/blocked.h"
#include "graph/ops/quantized.h"

namespace ingot::frontend {
namespace {

/// Shapes a scale or zero point to broadcast against the data. It has one value, one for each position along
/// an axis, or one for each block of such positions.
Value spread(Builder& builder, const Value& parameter, const Value& data, int64_t given_axis,
             int64_t block = 0) {
  if (volume(parameter.shape()).is_integer(1)) return reshape(builder, parameter, {});
  const size_t axis = normalize_axis(given_axis, data.rank());
  if (block == 0) {
    require_shape(builder, parameter, {data.shape()[axis]}, "a scale or zero point");
    return aligned(builder, parameter, axis, data.rank());
  }
  require_shape(builder, parameter, replaced(data.shape(), axis, ceil_div(data.shape()[axis], block)),
                "a scale or zero point");
  return builder.emit(graph::RepeatBlocks(axis, block, data.shape()[axis]), {parameter});
}

Value spread_input(const Call& call, size_t index, DType fallback) {
  if (!call.has_input(index)) return graph::constant(Tensor::zeros(fallback, {}));
  const int64_t block = call.integer("block_size", 0) == 0 ? 0 : call.positive("block_size");
  return spread(call.builder, call.input(index), call.input(0), call.integer("axis", 1), block);
}

/// Rounds a value that is already divided by its scale, to the zero point's dtype.
Expr rounded(const Expr& ratio, const Expr& zero_point, bool saturates) {
  const DType dtype = zero_point.dtype();
  const Expr wide = widen(ratio);
  const Expr offset = convert(wide.dtype(), zero_point);
  // Adding a zero would lose the sign of a negative zero.
  if (!holds_integers(dtype)) return convert(dtype, wide - (0 - offset), {saturates});
  if (!is_narrow(dtype)) return cast(dtype, round(wide) + offset);
  const auto [least, greatest] = integer_range(dtype);
  return convert(dtype, clamp(round(wide) + offset, least, greatest));
}

Value quantized(Builder& builder, const Value& input, const Value& scale, const Value& zero_point,
                DType precision, bool saturates) {
  if (precision == DType::F32 && graph::is_byte(zero_point.dtype()))
    return graph::quantize(builder, convert(builder, input, precision), convert(builder, scale, precision),
                           zero_point);
  return map(builder, "quantize", {input, scale, zero_point}, [&](const auto& x) {
    return rounded(convert(precision, x[0]) / convert(precision, x[1]), x[2], saturates);
  });
}

Results convert_quantize_linear(const Call& call) {
  const Value scale = spread_input(call, 1, DType::F32);
  const Value zero_point = spread_input(call, 2, call.dtype("output_dtype", DType::U8));
  const DType precision = call.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::F32);
  return quantized(call.builder, call.input(0), scale, zero_point, precision, call.flag("saturate", true));
}

Results convert_dequantize_linear(const Call& call) {
  const Value& input = call.input(0);
  const DType dtype =
      call.dtype("output_dtype", is_float(call.input(1).dtype()) ? call.input(1).dtype() : DType::F32);
  const Value scale = spread_input(call, 1, DType::F32);
  return dequantized(call.builder, input, scale, spread_input(call, 2, input.dtype()), dtype);
}

Results convert_dynamic_quantize_linear(const Call& call) {
  return dynamically_quantized(call.builder, call.input(0));
}

/// A parameter of a matmul's left operand or result. A vector has one value for each row.
Value by_row(const Call& call, size_t index) {
  const Value parameter = call.optional_input(index);
  if (!parameter || parameter.rank() != 1) return parameter;
  return volume(parameter.shape()).is_integer(1) ? reshape(call.builder, parameter, {})
                                                 : aligned(call.builder, parameter, 0, 2);
}

Value by_channel(const Call& call, size_t index, const Value& data, int64_t axis) {
  return call.has_input(index) ? spread(call.builder, call.input(index), data, axis) : Value();
}

/// A QLinear operator's first eight inputs are not optional.
void require_parameters(const Call& call) {
  for (size_t i = 0; i < 8; ++i) call.input(i);
}

Value integer_matmul(const Call& call, size_t right, size_t left_zero, size_t right_zero) {
  const Value left = centred(call.builder, call.input(0, 1), by_row(call, left_zero));
  return matmul(call.builder, left, centred(call.builder, call.input(right, 1), by_column(call, right_zero)));
}

Results convert_matmul_integer(const Call& call) { return integer_matmul(call, 1, 2, 3); }

Results convert_qlinear_matmul(const Call& call) {
  require_parameters(call);
  const Value product = integer_matmul(call, 3, 2, 5);
  return requantized(call.builder, product, by_row(call, 1), by_column(call, 4), by_row(call, 6),
                     by_row(call, 7));
}

Value integer_conv(const Call& call, size_t weight, size_t input_zero, size_t weight_zero) {
  const Value input = centred(call.builder, call.input(0, 3), by_channel(call, input_zero, call.input(0), 1));
  return convolve(
      call, input,
      centred(call.builder, call.input(weight), by_channel(call, weight_zero, call.input(weight), 0)));
}

Results convert_conv_integer(const Call& call) { return integer_conv(call, 1, 2, 3); }

Results convert_qlinear_conv(const Call& call) {
  require_parameters(call);
  const Value sums = add_channel_bias(call, integer_conv(call, 3, 2, 5), 8);
  const auto parameter = [&](size_t index) { return by_channel(call, index, sums, 1); };
  return requantized(call.builder, sums, parameter(1), parameter(4), parameter(6), parameter(7));
}

}  // namespace

Value quantized(Builder& builder, const Value& input, const Value& scale, const Value& zero_point) {
  return quantized(builder, input, scale, zero_point, DType::F32, true);
}

Value dequantized(Builder& builder, const Value& data, const Value& scale, const Value& zero_point,
                  DType dtype) {
  if (zero_point && zero_point.dtype() != data.dtype())
    throw Error("the zero point is {}, but the data is {}", name_of(zero_point.dtype()),
                name_of(data.dtype()));
  const Value factor = is_narrow(scale.dtype()) ? convert(builder, scale, DType::F32) : scale;
  if (holds_integers(data.dtype())) return graph::dequantize(builder, {data, zero_point, factor}, dtype);
  return cast(builder,
              multiply(builder, centred(builder, data, zero_point), cast(builder, factor, DType::F32)),
              dtype);
}

std::vector<Value> dynamically_quantized(Builder& builder, const Value& input) {
  const auto extreme = [&](Reduce::Kind kind) {
    return reduce(builder, input, kind, axis_range(0, input.rank()), false);
  };
  const Value least = extreme(Reduce::Kind::Min);
  const Value scale = map(builder, "scale", {least, extreme(Reduce::Kind::Max)}, [](const auto& x) {
    const Expr range = maximum(x[1], 0) - minimum(x[0], 0);
    return select(equal(range, 0), like(range, 1), range / 255);
  });
  const Value zero_point = map(builder, "zero_point", {least, scale}, [](const auto& x) {
    return cast(DType::U8, round(-minimum(x[0], 0) / x[1]));
  });
  return {quantized(builder, input, scale, zero_point), scale, zero_point};
}

Value centred(Builder& builder, const Value& operand, const Value& zero_point) {
  const graph::Quantized bytes{operand, zero_point};
  if (bytes.is_bytes() && (!zero_point || zero_point.dtype() == operand.dtype()))
    return graph::centre(builder, bytes);
  const DType exact = holds_integers(operand.dtype()) ? DType::I32 : DType::F32;
  const Value wide = convert(builder, operand, exact);
  return zero_point ? subtract(builder, wide, convert(builder, zero_point, exact)) : wide;
}

Value rescaled(Builder& builder, const Value& product, const Value& left_scale, const Value& right_scale) {
  const Value left = cast(builder, left_scale, DType::F32);
  return graph::rescale(builder, product, multiply(builder, left, cast(builder, right_scale, DType::F32)));
}

Value requantized(Builder& builder, const Value& product, const Value& left_scale, const Value& right_scale,
                  const Value& scale, const Value& zero_point) {
  const Value factor = map(builder, "factor", {left_scale, right_scale, scale}, [](const auto& x) {
    return cast(DType::F32, x[0]) * cast(DType::F32, x[1]) / cast(DType::F32, x[2]);
  });
  return quantized(builder, graph::rescale(builder, product, factor), graph::scalar(DType::F32, 1),
                   zero_point);
}

Value by_column(const Call& call, size_t index) {
  const Value parameter = call.optional_input(index);
  return parameter && volume(parameter.shape()).is_integer(1) ? reshape(call.builder, parameter, {})
                                                              : parameter;
}

OperatorTable quantization_operators() {
  return {
      {"ConvInteger", convert_conv_integer},
      {"DequantizeLinear", convert_dequantize_linear},
      {"DynamicQuantizeLinear", convert_dynamic_quantize_linear},
      {"MatMulInteger", convert_matmul_integer},
      {"QLinearConv", convert_qlinear_conv},
      {"QLinearMatMul", convert_qlinear_matmul},
      {"QuantizeLinear", convert_quantize_linear},
      {"com.microsoft.DequantizeLinear", convert_dequantize_linear},
      {"com.microsoft.QuantizeLinear", convert_quantize_linear},
  };
}

}  // namespace ingot::frontend
