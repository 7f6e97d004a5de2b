// The operators that ONNX Runtime's quantizers write beside the standard's. Most are a float operator between
// a dequantization and a quantization, and fusion makes one kernel of the three.

#include "frontend/operators/neural/quantization.h"

#include "frontend/operators/compose.h"

namespace ingot::frontend {
namespace {

Value single(const Call& call, size_t index) {
  const Value& parameter = call.input(index);
  call.builder.require(equal(volume(parameter.shape()), 1),
                       "a scale or zero point has {} values, and not one", {volume(parameter.shape())});
  return reshape(call.builder, parameter, {});
}

/// The input at `index`, whose scale and zero point follow it.
Value real_input(const Call& call, size_t index) {
  return dequantized(call.builder, call.input(index), single(call, index + 1),
                     call.has_input(index + 2) ? single(call, index + 2) : Value());
}

/// With the scale at `index`, and the zero point after it. Without one, the dtype is that of `like`.
Value quantized_result(const Call& call, const Value& result, size_t index, const Value& like) {
  const Value zero_point =
      call.has_input(index + 1) ? single(call, index + 1) : graph::constant(Tensor::zeros(like.dtype(), {}));
  return quantized(call.builder, result, single(call, index), zero_point);
}

/// Applies the operator whose name follows "QLinear", with this node's attributes.
Value without_prefix(const Call& call, const std::vector<Value>& inputs) {
  Application plain{call.node.op_type.substr(std::string_view("QLinear").size()),
                    {inputs.begin(), inputs.end()}};
  if (plain.name == "Softmax") {
    // It names the opset whose meaning it has, but its axis is the last by default in all of them.
    plain.opset = static_cast<int>(call.integer("opset", plain.opset));
    plain.attributes["axis"] = call.integer("axis", -1);
  }
  return convert_as(call, plain).at(0);
}

Results convert_unary(const Call& call) {
  return quantized_result(call, without_prefix(call, {real_input(call, 0)}), 3, call.input(0));
}

Results convert_binary(const Call& call) {
  const Value left = real_input(call, 0);
  return quantized_result(call, without_prefix(call, {left, real_input(call, 3)}), 6, call.input(0));
}

Results convert_where(const Call& call) {
  const Value chosen = real_input(call, 1);
  return quantized_result(call, without_prefix(call, {call.input(0), chosen, real_input(call, 4)}), 7,
                          call.input(1));
}

Results convert_concat(const Call& call) {
  std::vector<Value> parts{real_input(call, 2)};
  for (size_t index = 5; index < call.operands.size(); index += 3) parts.push_back(real_input(call, index));
  return quantized_result(call, without_prefix(call, parts), 0, call.input(2));
}

Results convert_pool(const Call& call) {
  const size_t rank = call.input(0, 3).rank();
  const size_t channels = call.flag("channels_last") ? rank - 1 : 1;
  const Value pooled = without_prefix(call, {move_axis(call.builder, real_input(call, 0), channels, 1)});
  return quantized_result(call, move_axis(call.builder, pooled, 1, channels), 3, call.input(0));
}

Results convert_qgemm(const Call& call) {
  Builder& builder = call.builder;
  const auto matrix = [&](size_t index, const char* flag) {
    const Value& input = call.input(index, 2, 2);
    return call.flag(flag) ? move_axis(builder, input, 1, 0) : input;
  };
  const Value left = centred(builder, matrix(0, "transA"), call.has_input(2) ? single(call, 2) : Value());
  const Value product = matmul(builder, left, centred(builder, matrix(3, "transB"), by_column(call, 5)));
  const Value sums = biased(builder, product, call.optional_input(6));
  const Value left_scale = scaled(builder, single(call, 1), call.number("alpha", 1));
  if (!call.has_input(8)) return rescaled(builder, sums, left_scale, call.input(4));
  return requantized(builder, sums, left_scale, call.input(4), single(call, 7), single(call, 8));
}

/// The right operand is input 1. Its scale, its zero point and the bias are at these places.
Value product_as_floats(const Call& call, const std::vector<Value>& left, size_t scale, size_t zero_point,
                        size_t bias) {
  Builder& builder = call.builder;
  const Value rows = centred(builder, left[0], left[2]);
  const Value product =
      matmul(builder, rows, centred(builder, call.input(1, 1), by_column(call, zero_point)));
  const DType dtype = call.input(scale).dtype();
  const Value result = cast(builder, rescaled(builder, product, left[1], call.input(scale)), dtype);
  return biased(builder, result, call.optional_input(bias));
}

Results convert_dynamic_quantize_matmul(const Call& call) {
  return product_as_floats(call, dynamically_quantized(call.builder, call.input(0, 1)), 2, 3, 4);
}

Results convert_matmul_integer_to_float(const Call& call) {
  return product_as_floats(call, {call.input(0, 1), call.input(2), by_column(call, 4)}, 3, 5, 6);
}

/// Its inputs start as those of EmbedLayerNormalization do. Five of them are quantized, and their scales and
/// then their zero points follow.
Results convert_embed_layer_normalization(const Call& call) {
  constexpr size_t kFirstQuantized = 2;
  constexpr size_t kQuantized = 5;
  constexpr size_t kFirstScale = 8;
  std::vector<Datum> operands = leading_inputs(call, kFirstScale);
  for (size_t i = 0; i < kQuantized; ++i) {
    const size_t scale = kFirstScale + i;
    call.ignore_inputs({scale, scale + kQuantized});  // There may be no table of segments.
    if (Value& data = operands[kFirstQuantized + i].tensor)
      data = dequantized(call.builder, data, single(call, scale), single(call, scale + kQuantized));
  }
  return convert_as(call, {"com.microsoft.EmbedLayerNormalization", operands});
}

}  // namespace

OperatorTable microsoft_quantization_operators() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", convert_dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", convert_matmul_integer_to_float},
      {"com.microsoft.QEmbedLayerNormalization", convert_embed_layer_normalization},
      {"com.microsoft.QGemm", convert_qgemm},
      {"com.microsoft.QLinearAdd", convert_binary},
      {"com.microsoft.QLinearAveragePool", convert_pool},
      {"com.microsoft.QLinearConcat", convert_concat},
      {"com.microsoft.QLinearGlobalAveragePool", convert_pool},
      {"com.microsoft.QLinearLeakyRelu", convert_unary},
      {"com.microsoft.QLinearMul", convert_binary},
      {"com.microsoft.QLinearSigmoid", convert_unary},
      {"com.microsoft.QLinearSoftmax", convert_unary},
      {"com.microsoft.QLinearWhere", convert_where},
  };
}

}  // namespace ingot::frontend
