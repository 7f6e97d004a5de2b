// The attention operators all become matmul, scale, masks, softmax and matmul, as a plain export has them,
// so that one pass recognises both.

#include "frontend/operators/neural/attention.h"

namespace ingot::frontend {
namespace {

Value as_bias(Builder& builder, const Value& mask, DType dtype, double penalty) {
  if (mask.dtype() != DType::Bool) return cast(builder, mask, dtype);
  return map(builder, "penalty", {mask},
             [&](const auto& x) { return select(x[0], 0, tir::constant(dtype, penalty)); });
}

/// Keeps the first keys of each batch, as many as `counts` says.
Value count_mask(Builder& builder, const Value& scores, const Value& counts) {
  const Value positions = positions_up_to(builder, scores.shape()[3]);
  return map(builder, "is_kept", {positions, aligned(builder, counts, 0, 4)},
             [](const auto& x) { return x[0] < cast(DType::I64, x[1]); });
}

/// A mask that is shorter than the keys excludes the rest.
Value padded_mask(Builder& builder, const Value& mask, const Expr& length) {
  const Expr missing = simplify(length - mask.shape().back());
  if (missing.is_integer(0)) return mask;
  builder.require(missing >= 0, "the mask covers {} keys, but there are {}", {mask.shape().back(), length});
  const Shape none(mask.rank(), 0);
  return pad(builder, mask, none, replaced(none, mask.rank() - 1, missing), graph::PadMode::Constant,
             graph::scalar(mask.dtype(), mask.dtype() == DType::Bool ? 0 : kExcluded));
}

/// How far before and after its own position a query of Attention may see. Negative for no limit.
struct Reach {
  bool is_limited() const { return before >= 0 || after >= 0; }

  int64_t before;
  int64_t after;
};

Reach reach_of(const Call& call) {
  const auto side = [&](const char* name) {
    const int64_t size = call.integer(name, -1);
    if (size < -1) throw Error("{} must be -1 or more, but is {}", name, size);
    return std::min(size, tir::kLargestSize);
  };
  const Reach window{side("left_window_size"), side("right_window_size")};
  return {window.before, call.flag("is_causal") ? 0 : window.after};
}

/// Which keys are within each query's reach. The queries follow the `past` keys; or where input 6 says how
/// many keys each batch has, they are the last of those.
Value reach_mask(const Call& call, const Value& scores, const Reach& reach, const Expr& past) {
  const auto is_seen = [reach](const Expr& query, const Expr& key) {
    return (reach.before < 0 ? tir::boolean(true) : query - reach.before <= key) &
           (reach.after < 0 ? tir::boolean(true) : key <= query + reach.after);
  };
  const Shape plane = part(scores.shape(), 2);
  if (!call.has_input(6))
    return generate(call.builder, "is_seen", plane,
                    [=](const Indices& i) { return is_seen(i[0] + past, i[1]); });
  const Value& counts = call.input(6, 1, 1);
  return compute(call.builder, "is_seen", {counts}, join({{counts.shape()[0], 1}, plane}),
                 [=](Definition& definition, const Indices& i) {
                   return is_seen(cast(DType::I64, definition.input(0)({i[0]})) - plane[0] + i[2], i[3]);
                 });
}

/// All that Attention adds to its scores, or null.
Value attention_bias(const Call& call, const Value& scores, const Reach& reach, const Expr& past) {
  Builder& builder = call.builder;
  std::vector<Value> masks;
  if (call.has_input(3)) masks.push_back(padded_mask(builder, call.input(3, 1, 4), scores.shape()[3]));
  if (reach.is_limited()) masks.push_back(reach_mask(call, scores, reach, past));
  if (call.has_input(6)) masks.push_back(count_mask(builder, scores, call.input(6, 1, 1)));
  Value bias;
  for (const Value& mask : masks)
    bias = biased(builder, as_bias(builder, mask, scores.dtype(), kExcluded), bias);
  return bias;
}

Results convert_attention(const Call& call) {
  Builder& builder = call.builder;
  const size_t rank = call.input(0, 3, 4).rank();
  const Value key = split_heads(call, call.input(1, rank, rank), "kv_num_heads");
  const Heads heads{split_heads(call, call.input(0), "q_num_heads"),
                    with_past(builder, call.optional_input(4), key),
                    with_past(builder, call.optional_input(5),
                              split_heads(call, call.input(2, rank, rank), "kv_num_heads"))};
  if (call.has_input(4) && call.has_input(6)) throw Error("nonpad_kv_seqlen cannot go with past_key");

  const Value products = scores_of(call, heads);
  const Value capped = soft_capped(call, products);
  const Reach reach = reach_of(call);
  const Value bias = attention_bias(call, capped, reach, heads.key.shape()[2] - key.shape()[2]);
  const Value scores = biased(builder, capped, bias);
  Value weights = softmax(
      builder, widened(builder, cast(builder, scores, call.dtype("softmax_precision", scores.dtype()))), 3);
  // Nothing else can hide the first key.
  if (call.has_input(3) || call.has_input(6) || reach.before >= 0)
    weights = without_blind_rows(builder, weights, bias);

  const Value result = weigh_values(builder, weights, heads);
  const std::vector<Value> stages{products, capped, scores, weights};
  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= stages.size()) throw Error("qk_matmul_output_mode must be from 0 to 3");
  return {rank == 3 ? merge_heads(builder, result) : result, heads.key, heads.value,
          cast(builder, stages[shown], result.dtype())};
}

Results convert_flex_attention(const Call& call) {
  Builder& builder = call.builder;
  const Heads heads{call.input(0, 4, 4), call.input(1, 4, 4), call.input(2, 4, 4)};
  const auto modified = [&](const char* name, const Value& input) {
    if (!call.has(name)) return input;
    const std::vector<Datum> outputs = call.import_subgraph(builder, call.subgraph(name), {input});
    if (outputs.size() != 1 || !outputs[0].tensor) throw Error("{} must give one tensor", name);
    require_shape(builder, outputs[0].tensor, input.shape(), name);
    return outputs[0].tensor;
  };
  const Value scores = scores_of(call, heads);
  const Value logits =
      modified("score_mod", cast(builder, scores, call.dtype("softmax_precision", scores.dtype())));
  Value weights = softmax(builder, logits, 3);
  if (call.has("score_mod")) weights = without_blind_rows(builder, weights, logits);
  return weigh_values(builder, modified("prob_mod", weights), heads);
}

}  // namespace

Value split_heads(const Call& call, const Value& input, const char* count_attribute) {
  call.ignore({count_attribute});  // With four dimensions, the shape says as much.
  if (input.rank() == 4) return input;
  const Shape& shape = input.shape();
  const Expr heads = call.positive(count_attribute);
  call.builder.require(equal(floor_mod(shape[2], heads), 0), "a width of {} does not divide into {} heads",
                       {shape[2], heads});
  return move_axis(call.builder,
                   reshape(call.builder, input, {shape[0], shape[1], heads, floor_div(shape[2], heads)}), 2,
                   1);
}

Value merge_heads(Builder& builder, const Value& input) {
  const Shape& shape = input.shape();
  return reshape(builder, move_axis(builder, input, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

Value share_heads(Builder& builder, const Value& input, const Expr& heads) {
  const Shape& shape = input.shape();
  if (shape[1] == heads) return widened(builder, input);
  builder.require(equal(floor_mod(heads, shape[1]), 0), "{} query heads cannot share {} key heads",
                  {heads, shape[1]});
  const Shape repeated = inserted(shape, 2, simplify(floor_div(heads, shape[1])));
  const Value spread =
      broadcast_to(builder, reshape(builder, widened(builder, input), inserted(shape, 2, 1)), repeated);
  return reshape(builder, spread, replaced(shape, 1, heads));
}

Value with_past(Builder& builder, const Value& past, const Value& current) {
  return past ? concat(builder, {past, current}, 2) : current;
}

Value scores_of(const Call& call, const Heads& heads) {
  Builder& builder = call.builder;
  const Value keys = move_axis(builder, share_heads(builder, heads.key, heads.query.shape()[1]), 3, 2);
  const Value products = matmul(builder, widened(builder, heads.query), keys);
  const double given = call.number("scale", 0);
  const Expr scale = given != 0 ? real(given) : real(1.0) / sqrt(real(heads.query.shape()[3]));
  return multiply(builder, products, filled(builder, {}, simplify(cast(products.dtype(), scale))));
}

Value soft_capped(const Call& call, const Value& scores) {
  const double cap = call.number("softcap", 0);
  if (!(cap > 0)) return scores;
  return map_real(call.builder, "soft_cap", scores,
                  [&](const Expr& x) { return tanh(x / like(x, cap)) * like(x, cap); });
}

Value masked(Builder& builder, const Value& scores, const Value& mask, double penalty) {
  return add(builder, scores, as_bias(builder, mask, scores.dtype(), penalty));
}

Value without_blind_rows(Builder& builder, const Value& weights, const Value& bias) {
  const Value peaks = reduce(builder, bias, Reduce::Kind::Max, {bias.rank() - 1}, true);
  return map(builder, "or_zero", {weights, peaks},
             [](const auto& x) { return select(equal(x[1], like(x[1], kExcluded)), 0, x[0]); });
}

Value weigh_values(Builder& builder, const Value& weights, const Heads& heads) {
  const Value values = share_heads(builder, heads.value, heads.query.shape()[1]);
  return cast(builder, matmul(builder, cast(builder, weights, values.dtype()), values), heads.query.dtype());
}

OperatorTable attention_operators() {
  return {
      {"Attention", convert_attention},
      {"ai.onnx.preview.FlexAttention", convert_flex_attention},
  };
}

}  // namespace ingot::frontend
