// The parts of a decoder layer that keeps a state of a fixed size in place of a cache, as ONNX Runtime's
// model builder writes them.

#include <cmath>

#include "frontend/operators/compose.h"
#include "frontend/operators/neural/activations.h"
#include "frontend/operators/neural/attention.h"
#include "graph/ir/control_flow.h"

namespace ingot::frontend {
namespace {

Value silu(Builder& builder, const Value& input) {
  return map_real(builder, "swish", input, [](const Expr& x) { return swish(x, 1); });
}

/// A depthwise convolution along time. Its state is the last tokens of its input.
Results convert_causal_conv(const Call& call) {
  Builder& builder = call.builder;
  if (call.integer("ndim", 1) != 1) throw Error("ndim must be 1");
  call.refuse_flags({"state_window", "state_update_capacity"});
  const size_t time = call.flag("channels_last") ? 1 : 2;
  const Value input = move_axis(builder, call.input(0, 3, 3), time, 2);
  const Value& weight = call.input(1, 3, 3);
  const int64_t dilation = call.positive("dilation", 1);
  const Shape state = replaced(input.shape(), 2, settle(builder, (weight.shape()[2] - 1) * dilation));
  const Value past = call.has_input(3) ? move_axis(builder, call.input(3, 3, 3), time, 2)
                                       : filled(builder, state, tir::constant(input.dtype(), 0));
  require_shape(builder, past, state, "the state");
  const Value joined = concat(builder, {past, input}, 2);
  Value result = apply_operator(call, {"Conv",
                                       {joined, weight, call.optional_input(2)},
                                       {{"group", static_extent(weight.shape()[0], "the weight")},
                                        {"dilations", std::vector{dilation}}}});
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") result = silu(builder, result);
  return {move_axis(builder, result, 2, time),
          move_axis(builder, slice(builder, joined, 2, {input.shape()[2], state[2]}), 2, time)};
}

/// The operands of the recurrence, as [batch, heads, tokens, size]. The last two may be null.
struct Recurrence {
  Value keys;
  Value values;
  Value decays;
  Value rates;
};

/// The state, of [batch, heads, key size, value size], after the token at `time`.
Value advance(Builder& builder, const Recurrence& recurrence, const Expr& time, Value state) {
  const auto row = [&](const Value& all) { return slice(builder, all, 2, {time, 1}); };
  const auto column = [&](const Value& all) { return move_axis(builder, row(all), 3, 2); };
  if (recurrence.decays)
    state = multiply(builder, state, apply(builder, Op::Exp, {column(recurrence.decays)}));
  Value written = row(recurrence.values);
  if (recurrence.rates) {
    const Value error = subtract(builder, written, matmul(builder, row(recurrence.keys), state));
    written = multiply(builder, row(recurrence.rates), error);
  }
  return add(builder, state, multiply(builder, column(recurrence.keys), written));
}

Recurrence read_recurrence(const Call& call, const Expr& key_size) {
  Builder& builder = call.builder;
  const std::string rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const auto operand = [&](size_t index) { return widened(builder, call.input(index, 3, 3)); };
  Recurrence recurrence{.values = split_heads(call, operand(2), "kv_num_heads")};
  const Shape& shape = recurrence.values.shape();
  // Several heads may share their keys.
  const Expr key_heads = simplify(floor_div(operand(1).shape()[2], key_size));
  const Value keys = reshape(builder, operand(1), {shape[0], shape[2], key_heads, key_size});
  recurrence.keys = share_heads(builder, move_axis(builder, keys, 2, 1), shape[1]);
  call.ignore_inputs({4, 5});  // The rule says which of them count.
  if (rule.starts_with("gated")) {
    recurrence.decays = split_heads(call, operand(4), "kv_num_heads");
    require_shape(builder, recurrence.decays, replaced(shape, 3, recurrence.decays.shape()[3]), "decay");
  }
  if (rule.ends_with("delta")) {
    recurrence.rates = aligned(builder, move_axis(builder, operand(5), 2, 1), 0, 4);
    require_shape(builder, recurrence.rates, {shape[0], recurrence.rates.shape()[1], shape[2], 1}, "beta");
  }
  return recurrence;
}

Results convert_linear_attention(const Call& call) {
  Builder& builder = call.builder;
  call.refuse_flags({"state_window"});
  call.ignore({"chunk_size"});  // It is a hint for another algorithm.
  const DType dtype = call.input(0).dtype();
  const Value given = split_heads(call, widened(builder, call.input(0, 3, 3)), "q_num_heads");
  const Expr& key_size = given.shape()[3];
  const Recurrence recurrence = read_recurrence(call, key_size);
  const Shape& shape = recurrence.values.shape();
  const Expr heads = simplify(maximum(given.shape()[1], shape[1]));
  const Value queries = share_heads(builder, given, heads);
  require_shape(builder, queries, {shape[0], heads, shape[2], key_size}, "the queries");
  const Shape state_shape = replaced(shape, 2, key_size);
  const Value initial = call.has_input(3) ? widened(builder, call.input(3))
                                          : filled(builder, state_shape, tir::constant(queries.dtype(), 0));
  require_shape(builder, initial, state_shape, "the state");

  const std::vector<Value> outputs = repeat(
      builder, shape[2], {initial}, [&](Builder& inner, const Expr& time, const std::vector<Value>& carried) {
        const Value state = advance(inner, recurrence, time, carried[0]);
        const Value read =
            matmul(inner, slice(inner, queries, 2, {time, 1}), share_heads(inner, state, heads));
        return graph::Iteration{{state}, {reshape(inner, read, {shape[0], heads * shape[3]})}};
      });
  const double scale = call.number("scale", 0);
  const Value result = scaled(builder, move_axis(builder, outputs[1], 0, 1),
                              scale != 0 ? scale : 1 / std::sqrt(static_extent(key_size, "a head")));
  return {cast(builder, result, dtype),
          cast(builder, outputs[0], call.has_input(3) ? call.input(3).dtype() : dtype)};
}

Results convert_linear_attention_gate(const Call& call) {
  Builder& builder = call.builder;
  const DType dtype = call.input(0).dtype();
  const Value decay =
      map(builder, "decay", {call.input(0), call.input(1), call.input(2)},
          [&](const auto& x) { return cast(dtype, widen(x[2]) * softplus(widen(x[0]) + widen(x[1]))); });
  return {decay, call.has_input(3) ? map_real(builder, "sigmoid", call.input(3), sigmoid) : Value()};
}

/// Each run of elements that is as long as the scale has a norm of its own.
Results convert_gated_rms_norm(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 1);
  const Value& scale = call.input(1, 1, 1);
  const Shape groups{floor_div(input.shape().back(), scale.shape()[0]), scale.shape()[0]};
  const Value grouped = reshape(builder, input, join({part(input.shape(), 0, input.rank() - 1), groups}));
  const Value normal = convert_as(call, {"RMSNormalization", {grouped, scale}})[0];
  const bool is_sigmoid = call.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Value gate =
      is_sigmoid ? map_real(builder, "sigmoid", call.input(2), sigmoid) : silu(builder, call.input(2));
  return multiply(builder, reshape(builder, normal, input.shape()), gate);
}

Results convert_gated_add(const Call& call) {
  return add(call.builder, call.input(0), multiply(call.builder, call.input(1), call.input(2)));
}

}  // namespace

OperatorTable microsoft_linear_attention_operators() {
  return {
      {"com.microsoft.CausalConvWithState", convert_causal_conv},
      {"com.microsoft.GatedAdd", convert_gated_add},
      {"com.microsoft.GatedRMSNorm", convert_gated_rms_norm},
      {"com.microsoft.LinearAttention", convert_linear_attention},
      {"com.microsoft.LinearAttentionGate", convert_linear_attention_gate},
  };
}

}  // namespace ingot::frontend
