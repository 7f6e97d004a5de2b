#include "frontend/operators/neural/activations.h"

#include "graph/ir/rounding.h"

namespace ingot::frontend {
namespace {

/// Applies a function to the first input, in one node that is named after the operator.
Value activate(const Call& call, const char* label, const ScalarFunction& function) {
  return map_real(call.builder, label, call.input(0), function);
}

Results convert_relu(const Call& call) {
  return map(call.builder, "relu", {comparable(call.input(0))}, [](const auto& x) { return relu(x[0]); });
}

Results convert_sigmoid(const Call& call) { return activate(call, "sigmoid", sigmoid); }
Results convert_softplus(const Call& call) { return activate(call, "softplus", softplus); }
Results convert_softsign(const Call& call) { return activate(call, "softsign", softsign); }

Results convert_leaky_relu(const Call& call) {
  return activate(call, "leaky_relu",
                  [&](const Expr& x) { return leaky_relu(x, call.number("alpha", 0.01F)); });
}

Results convert_thresholded_relu(const Call& call) {
  return activate(call, "thresholded_relu",
                  [&](const Expr& x) { return thresholded_relu(x, call.number("alpha", 1)); });
}

Results convert_elu(const Call& call) {
  return activate(call, "elu", [&](const Expr& x) { return elu(x, call.number("alpha", 1)); });
}

Results convert_selu(const Call& call) {
  return activate(call, "selu", [&](const Expr& x) {
    return like(x, call.number("gamma", 1.05070102F)) * elu(x, call.number("alpha", 1.67326319F));
  });
}

Results convert_celu(const Call& call) {
  return activate(call, "celu", [&](const Expr& x) {
    const Expr alpha = like(x, call.number("alpha", 1));
    return select(x < 0, alpha * (exp(x / alpha) - 1), x);
  });
}

Results convert_hard_sigmoid(const Call& call) {
  return activate(call, "hard_sigmoid", [&](const Expr& x) {
    return hard_sigmoid(x, call.number("alpha", 0.2F), call.number("beta", 0.5));
  });
}

Results convert_hard_swish(const Call& call) {
  return activate(call, "hard_swish", [](const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
}

Results convert_swish(const Call& call) {
  return activate(call, "swish", [&](const Expr& x) { return swish(x, call.number("alpha", 1)); });
}

Results convert_quick_gelu(const Call& call) {
  return activate(call, "swish", [&](const Expr& x) { return swish(x, call.number("alpha", 1.702F)); });
}

/// Unlike QuickGelu, it scales both factors, and its definition rounds each to the input's type.
Results convert_scaled_silu(const Call& call) {
  Builder& builder = call.builder;
  const DType dtype = call.input(0).dtype();
  if (!is_float(dtype)) throw Error("ScaledSiLU does not take {}", name_of(dtype));
  const Expr alpha = tir::constant(DType::F32, call.number("alpha", 1));
  const Value scale = call.has_input(1) ? call.input(1, 0, 0) : filled(builder, {}, alpha);
  const auto rounded = [&](const Expr& value) { return widen(graph::round_to(dtype, value)); };
  return map(builder, "scaled_silu", {call.input(0), scale}, [&](const std::vector<Expr>& x) {
    const Expr product = rounded(widen(x[0]) * cast(widen(x[0]).dtype(), x[1]));
    return cast(dtype, product * rounded(sigmoid(product)));
  });
}

Results convert_mish(const Call& call) {
  return activate(call, "mish", [](const Expr& x) { return x * tanh(softplus(x)); });
}

Results convert_gelu(const Call& call) {
  return activate(call, "gelu", call.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_tanh : gelu);
}

template <Expr (*function)(const Expr&)>
Results convert_biased_gelu(const Call& call) {
  return map_real(call.builder, "gelu", biased(call.builder, call.input(0), call.optional_input(1)),
                  function);
}

Results convert_shrink(const Call& call) {
  return activate(call, "shrink", [&](const Expr& x) {
    const Expr bias = like(x, call.number("bias", 0));
    const Expr threshold = like(x, call.number("lambd", 0.5));
    return select(x < -threshold, x + bias, select(x > threshold, x - bias, 0));
  });
}

Results convert_prelu(const Call& call) {
  const Value& input = call.input(0);
  Value slope = call.input(1);
  // Before opset 7, a vector of slopes went with the channels.
  if (call.opset < 7 && slope.rank() == 1 && input.rank() > 1)
    slope = aligned(call.builder, slope, 1, input.rank());
  return map(call.builder, "prelu", {input, slope},
             [](const auto& x) { return select(x[0] < 0, x[0] * x[1], x[0]); });
}

Results convert_clip(const Call& call) {
  const DType dtype = call.input(0).dtype();
  std::vector<Value> inputs{comparable(call.input(0))};
  // A constant bound becomes part of the function, and any other an input of it.
  const auto bound = [&](const char* name, size_t index) -> graph::ElementFunction {
    if (!call.has(name) && !call.has_input(index)) return nullptr;
    const Value value = call.has(name) ? graph::scalar(dtype, call.number(name))
                                       : reshape(call.builder, call.input(index), {});
    if (value->data) return [value](const auto&) { return known_elements(value)->at(0); };
    inputs.push_back(value);
    return [position = inputs.size() - 1](const auto& x) { return x[position]; };
  };
  const graph::ElementFunction low = bound("min", 1);
  const graph::ElementFunction high = bound("max", 2);
  return map(call.builder, "clip", inputs, [&](const auto& x) {
    const Expr raised = low ? maximum(x[0], low(x)) : x[0];
    return high ? minimum(raised, high(x)) : raised;
  });
}

}  // namespace

OperatorTable activation_operators() {
  return {
      {"Celu", convert_celu},
      {"Clip", convert_clip},
      {"Elu", convert_elu},
      {"Gelu", convert_gelu},
      {"HardSigmoid", convert_hard_sigmoid},
      {"HardSwish", convert_hard_swish},
      {"LeakyRelu", convert_leaky_relu},
      {"Mish", convert_mish},
      {"PRelu", convert_prelu},
      {"Relu", convert_relu},
      {"Selu", convert_selu},
      {"Shrink", convert_shrink},
      {"Sigmoid", convert_sigmoid},
      {"Softplus", convert_softplus},
      {"Softsign", convert_softsign},
      {"Swish", convert_swish},
      {"ThresholdedRelu", convert_thresholded_relu},
      {"com.microsoft.BiasGelu", convert_biased_gelu<gelu>},
      {"com.microsoft.FastGelu", convert_biased_gelu<gelu_tanh>},
      {"com.microsoft.Gelu", convert_gelu},
      {"com.microsoft.QuickGelu", convert_quick_gelu},
      {"com.microsoft.ScaledSiLU", convert_scaled_silu},
  };
}

}  // namespace ingot::frontend
