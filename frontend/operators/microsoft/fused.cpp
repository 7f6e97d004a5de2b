// What ONNX Runtime's optimiser makes of a product and the nodes after it, or of another layout. Each is
// taken apart again, and our own passes choose the fusion and the layout.

#include "frontend/operators/compose.h"

namespace ingot::frontend {
namespace {

/// FusedConv lists its activation's attributes by position.
Attributes listed_parameters(const Call& call, const std::string& activation) {
  static const std::map<std::string, std::vector<std::string>> known{
      {"Clip", {"min", "max"}}, {"HardSigmoid", {"alpha", "beta"}}, {"LeakyRelu", {"alpha"}}};
  const std::vector<double> values = call.numbers("activation_params");
  if (!known.contains(activation)) return {};  // Its parameters, if it is given any, mean nothing.
  const std::vector<std::string>& names = known.at(activation);
  if (values.size() != names.size())
    throw Error("activation_params has {} entries, but {} takes {}", values.size(), activation, names.size());
  Attributes attributes;
  for (size_t i = 0; i < names.size(); ++i) attributes[names[i]] = values[i];
  return attributes;
}

Results convert_fused_conv(const Call& call) {
  const Value sums = convert_as(call, {"Conv", leading_inputs(call, 3)})[0];
  if (call.has_input(3)) require_shape(call.builder, call.input(3), sums.shape(), "the addend");
  const Value result = biased(call.builder, sums, call.optional_input(3));
  const std::string activation = call.choice(
      "activation", {"Identity", "Clip", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Tanh"});
  return apply_operator(call, {activation, {result}, listed_parameters(call, activation)});
}

Results convert_fused_gemm(const Call& call) {
  const Value result = convert_as(call, {"Gemm", leading_inputs(call, 3)})[0];
  const std::string activation = call.choice(
      "activation", {"Identity", "Celu", "Elu", "HardSigmoid", "LeakyRelu", "ParametricSoftplus", "Relu",
                     "ScaledTanh", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (call.has("activation_" + name)) parameters[name] = call.number("activation_" + name);
  }
  return apply_operator(call, {activation, {result}, parameters});
}

/// Applies an operator on [N, C, spatial...] to a node whose image and result have their channels last.
Value with_channels_last(const Call& call, Application application) {
  const Value& image = call.input(0, 3);
  application.operands[0] = move_axis(call.builder, image, image.rank() - 1, 1);
  return move_axis(call.builder, convert_as(call, application)[0], 1, image.rank() - 1);
}

Results convert_qlinear_conv(const Call& call) {
  const Application conv{"QLinearConv", leading_inputs(call, 9)};
  return call.flag("channels_last") ? with_channels_last(call, conv) : convert_as(call, conv)[0];
}

Results convert_nhwc_max_pool(const Call& call) {
  return with_channels_last(call, {"MaxPool", {call.input(0)}});
}

Results convert_transpose_matmul(const Call& call) {
  return convert_as(call, {"com.microsoft.FusedMatMul", leading_inputs(call, 2)});
}

/// A model that was optimised for a GPU marks where its tensors change device.
Results convert_memcpy(const Call& call) { return call.datum(0); }

}  // namespace

OperatorTable microsoft_fused_operators() {
  return {
      {"MemcpyFromHost", convert_memcpy},
      {"MemcpyToHost", convert_memcpy},
      {"com.microsoft.FusedConv", convert_fused_conv},
      {"com.microsoft.FusedGemm", convert_fused_gemm},
      {"com.microsoft.NhwcMaxPool", convert_nhwc_max_pool},
      {"com.microsoft.QLinearConv", convert_qlinear_conv},
      {"com.microsoft.TransposeMatMul", convert_transpose_matmul},
  };
}

}  // namespace ingot::frontend
