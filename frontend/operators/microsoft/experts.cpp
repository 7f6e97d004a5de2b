// Mixtures of experts. Each token goes through the two layers of the few experts that its router ranks
// highest. A layer reads the weights of those alone, where they lie, so quantized ones stay packed.

#include "frontend/operators/compose.h"
#include "frontend/operators/neural/activations.h"

namespace ingot::frontend {
namespace {

/// One layer of all the experts.
struct Layer {
  /// [experts, outputs, inputs], as floats; or as codes of `bits` bits, the first in the lowest of a byte.
  Value weights;
  Value bias;
  int64_t bits = 0;
  /// [experts, outputs], or with a third dimension for blocks of inputs.
  Value scales;
  /// Packed like the codes, along the last dimension of the scales. Without them, zero is the middle code.
  Value zero_points;
};

/// [tokens, k] each.
struct Routes {
  Value experts;
  Value shares;
};

Expr packed_code(const Buffer& bytes, const Indices& at, int64_t bits) {
  const int64_t in_byte = 8 / bits;
  const Expr byte = bytes(replaced(at, at.size() - 1, floor_div(at.back(), in_byte)));
  const Expr shift = cast(DType::U8, floor_mod(at.back(), in_byte) * bits);
  return cast(DType::F32, tir::apply(Op::ShiftRight, {byte, shift}) & ((1 << bits) - 1));
}

/// The weight at [expert, output, input]. The buffers are the operands of `expert_products`.
Expr weight_at(Definition& definition, const Layer& layer, const Indices& at) {
  if (layer.bits == 0) return cast(DType::F32, definition.input(2)(at));
  const Buffer& scales = definition.input(3);
  const Expr depth = definition.input(0)->shape[2];
  const Indices block = layer.scales.rank() == 2
                            ? part(at, 0, 2)
                            : replaced(at, 2, floor_div(at[2], floor_div(depth, scales->shape[2])));
  const Expr zero = layer.zero_points ? packed_code(definition.input(4), block, layer.bits)
                                      : tir::constant(DType::F32, 1 << (layer.bits - 1));
  return (packed_code(definition.input(2), at, layer.bits) - zero) * cast(DType::F32, scales(block));
}

void require_layer_shapes(Builder& builder, const Layer& layer, const Expr& experts, const Expr& depth) {
  const Shape rows{experts, layer.weights.shape()[1]};
  const int64_t in_element = layer.bits == 0 ? 1 : 8 / layer.bits;
  require_shape(builder, layer.weights, join({rows, {ceil_div(depth, in_element)}}), "the experts' weights");
  if (layer.bias) require_shape(builder, layer.bias, rows, "the experts' bias");
  if (layer.bits == 0) return;
  const Shape& scales = layer.scales.shape();
  require_shape(builder, layer.scales, join({rows, part(scales, 2)}), "the experts' scales");
  if (scales.size() == 3) {
    builder.require((scales[2] > 0) & equal(floor_mod(depth, maximum(scales[2], 1)), 0),
                    "{} inputs do not divide into {} blocks", {depth, scales[2]});
  }
  if (layer.zero_points) {
    require_shape(builder, layer.zero_points,
                  replaced(scales, scales.size() - 1, ceil_div(scales.back(), in_element)),
                  "the experts' zero points");
  }
}

/// From [tokens, k, inputs] to [tokens, k, outputs], in f32.
Value expert_products(const Call& call, const Value& input, const Value& experts, const Layer& layer) {
  Builder& builder = call.builder;
  require_layer_shapes(builder, layer, call.input(1).shape()[1], input.shape()[2]);
  std::vector<Value> operands{input, experts, layer.weights, layer.scales, layer.zero_points};
  std::erase(operands, Value());
  const Value sums = combine(
      builder, "expert_products", operands, replaced(input.shape(), 2, layer.weights.shape()[1]),
      Reducer::Sum, {input.shape()[2]}, [=](Definition& definition, const Indices& i, const Indices& r) {
        const Expr expert = definition.input(1)({i[0], i[1]});
        return definition.input(0)({i[0], i[1], r[0]}) * weight_at(definition, layer, {expert, i[2], r[0]});
      });
  return layer.bias ? add(builder, sums, cast(builder, gather(builder, layer.bias, experts, 0), DType::F32))
                    : sums;
}

/// SwiGLU's gates are interleaved with the values that they let through.
Value activate(const Call& call, const Value& input) {
  Builder& builder = call.builder;
  const std::string name = call.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"});
  const double alpha = call.number("activation_alpha", 1);
  const double beta = call.number("activation_beta", 0);
  const double limit = call.number("swiglu_limit", std::numeric_limits<double>::infinity());
  const int64_t fusion = call.integer("swiglu_fusion", 0);
  if (name == "identity") return input;
  if (name == "relu") return map_real(builder, "relu", input, relu);
  if (name == "gelu") return map_real(builder, "gelu", input, gelu_tanh);
  if (name == "silu") return map_real(builder, "swish", input, [](const Expr& x) { return swish(x, 1); });
  if (fusion != 1) throw Error("swiglu needs interleaved weights, with a swiglu_fusion of 1, not {}", fusion);
  const Expr pairs = simplify(floor_div(input.shape()[2], 2));
  const Value paired = reshape(builder, input, join({part(input.shape(), 0, 2), {pairs, 2}}));
  return map(builder, "swiglu", {take(builder, paired, 3, 0), take(builder, paired, 3, 1)},
             [&](const auto& x) {
               const Expr bound = like(x[0], limit);
               return swish(minimum(x[0], bound), alpha) * (clamp(x[1], -bound, bound) + like(x[1], beta));
             });
}

/// The experts with the highest scores, and those scores.
Routes top_routes(const Call& call, const Value& scores) {
  const std::vector<Value> top = convert_as(call, {"TopK", {scores}, {{"k", call.positive("k", 1)}}});
  return {.experts = top[1], .shares = top[0]};
}

Value router_logits(const Call& call) { return cast(call.builder, call.input(1, 2, 2), DType::F32); }

Value as_fractions(Builder& builder, const Value& shares) {
  return divide(builder, shares, reduce(builder, shares, Reduce::Kind::Sum, {1}, true));
}

Value mix_experts(const Call& call, const Routes& routes, const Layer& first, const Layer& second) {
  Builder& builder = call.builder;
  call.refuse_flags({"use_sparse_mixer", "swiglu_limit_after_activation"});
  const Value& input = call.input(0, 2, 3);
  const Shape& chosen = routes.experts.shape();
  const Expr& width = input.shape().back();
  const Value tokens = reshape(builder, cast(builder, input, DType::F32), {chosen[0], 1, width});
  const Value copies = broadcast_to(builder, tokens, join({chosen, {width}}));
  const Value hidden = activate(call, expert_products(call, copies, routes.experts, first));
  const Value shares = multiply(builder, expert_products(call, hidden, routes.experts, second),
                                aligned(builder, routes.shares, 0, 3));
  const Value mixed = reduce(builder, shares, Reduce::Kind::Sum, {1}, false);
  return reshape(builder, cast(builder, mixed, input.dtype()), input.shape());
}

Results convert_moe(const Call& call) {
  Routes routes = top_routes(call, softmax(call.builder, router_logits(call), 1));
  if (call.flag("normalize_routing_weights")) routes.shares = as_fractions(call.builder, routes.shares);
  return mix_experts(call, routes, {call.input(2, 3, 3), call.optional_input(3)},
                     {call.input(4, 3, 3), call.optional_input(5)});
}

/// The weights are at `index`, and their scales and bias follow them.
Layer quantized_layer(const Call& call, size_t index, size_t zero_points, const char* bits_attribute) {
  const int64_t bits = call.integer(bits_attribute, call.integer("expert_weight_bits", 4));
  if (bits != 2 && bits != 4 && bits != 8) throw Error("weights must have 2, 4 or 8 bits, not {}", bits);
  const Layer layer{call.input(index, 3, 3), call.optional_input(index + 2), bits,
                    call.input(index + 1, 2, 3), call.optional_input(zero_points)};
  for (const Value& codes : {layer.weights, layer.zero_points}) {
    if (codes && codes.dtype() != DType::U8)
      throw Error("packed codes must be u8, not {}", name_of(codes.dtype()));
  }
  return layer;
}

/// Unlike those of MoE, its shares always add up to one, unless an input gives them.
Routes quantized_routes(const Call& call) {
  constexpr size_t kShares = 14;
  Builder& builder = call.builder;
  const Routes top = top_routes(call, router_logits(call));
  const bool normalizes = call.flag("normalize_routing_weights");
  if (!call.has_input(kShares)) return {top.experts, softmax(builder, top.shares, 1)};
  require_shape(builder, call.input(kShares), call.input(1).shape(), "router_weights");
  const Value shares = apply_operator(call, {"GatherElements",
                                             {cast(builder, call.input(kShares), DType::F32), top.experts},
                                             {{"axis", int64_t{1}}}});
  return {top.experts, normalizes ? as_fractions(builder, shares) : shares};
}

Results convert_quantized_moe(const Call& call) {
  call.choice("quant_type", {"int"});
  if (call.integer("weights_prepacked", -1) > 0)
    throw Error("weights that are packed for one kind of GPU are not supported");
  // The first allows less precision, the scales' shape gives the second, and there is no third layer.
  call.ignore({"accuracy_level", "block_size", "fc3_expert_weight_bits"});
  return mix_experts(call, quantized_routes(call), quantized_layer(call, 2, 11, "fc1_expert_weight_bits"),
                     quantized_layer(call, 5, 12, "fc2_expert_weight_bits"));
}

}  // namespace

OperatorTable microsoft_expert_operators() {
  return {{"com.microsoft.MoE", convert_moe}, {"com.microsoft.QMoE", convert_quantized_moe}};
}

}  // namespace ingot::frontend
