// ONNX Runtime's GroupQueryAttention, in which neighbouring heads of queries share their keys and values.

#include "frontend/operators/compose.h"
#include "frontend/operators/microsoft/group_query_cache.h"
#include "frontend/operators/neural/rotary.h"

namespace ingot::frontend {
namespace {

using namespace group_query;

Heads new_heads(const Call& call) {
  const Value& query = call.input(kQuery, 3, 3);
  if (call.has_input(kKey)) {
    return {split_heads(call, query, "num_heads"), split_heads(call, call.input(kKey, 3, 3), "kv_num_heads"),
            split_heads(call, call.input(kValue, 3, 3), "kv_num_heads")};
  }
  const Expr heads = call.positive("num_heads");
  const Expr shared = call.positive("kv_num_heads");
  const Expr size = simplify(floor_div(query.shape()[2], heads + 2 * shared));
  const std::vector<Value> parts =
      split(call.builder, query, 2, tir::simplify({heads * size, shared * size, shared * size}));
  return {split_heads(call, parts[0], "num_heads"), split_heads(call, parts[1], "kv_num_heads"),
          split_heads(call, parts[2], "kv_num_heads")};
}

void normalize_heads(const Call& call, Heads& heads) {
  const auto normalized = [&](const Value& input, Input weight, const char* epsilon_attribute) {
    const double epsilon = call.number(epsilon_attribute, call.number("qk_norm_epsilon", 1e-6F));
    if (!call.has_input(weight)) return input;
    return apply_operator(call,
                          {"RMSNormalization", {input, call.input(weight, 1, 1)}, {{"epsilon", epsilon}}});
  };
  heads.query = normalized(heads.query, kQueryNorm, "q_norm_epsilon");
  heads.key = normalized(heads.key, kKeyNorm, "k_norm_epsilon");
}

/// Padding that `query_seqlens` declares may run past the table of angles, and takes the last token's.
Value query_positions(const Call& call, const Tokens& tokens) {
  if (call.has_input(kPositions)) return call.input(kPositions, 2, 2);
  const bool is_bounded = call.has_input(kQueryCounts);
  return compute(call.builder, "positions", {tokens.starts, tokens.lasts},
                 {tokens.starts.shape()[0], tokens.count}, [=](Definition& definition, const Indices& i) {
                   const Expr position = definition.input(0)({i[0]}) + i[1];
                   return is_bounded ? minimum(position, definition.input(1)({i[0]})) : position;
                 });
}

void rotate(const Call& call, const Tokens& tokens, Heads& heads) {
  Builder& builder = call.builder;
  if (!call.flag("do_rotary")) {
    call.ignore({"rotary_interleaved"});
    call.ignore_inputs({kCosines, kSines, kPositions});
    return;
  }
  const Value positions = query_positions(call, tokens);
  const Value cosines = gather(builder, call.input(kCosines, 2, 2), positions, 0);
  const Value sines = gather(builder, call.input(kSines, 2, 2), positions, 0);
  const bool is_interleaved = call.flag("rotary_interleaved");
  for (Value* operand : {&heads.query, &heads.key}) {
    if (!operand->shape()[2].is_integer(0))
      *operand = rotate_pairs(builder, *operand, 2, cosines, sines, is_interleaved);
  }
}

/// A query that is padding sees what the last token does, so that none is blind.
Value visible_keys(const Call& call, const Tokens& tokens) {
  const bool is_causal = call.flag("causal", true);
  const int64_t window = call.integer("local_window_size", -1);
  if (window == 0 || (window > 0 && !is_causal))
    throw Error("local_window_size must be -1, or if causal positive");
  const Columns columns = tokens.columns;
  const Shape shape{tokens.starts.shape()[0], 1, tokens.count, columns.count};
  return compute(call.builder, "is_visible", {tokens.starts, tokens.lasts}, shape,
                 [=](Definition& definition, const Indices& i) {
                   const Expr start = definition.input(0)({i[0]});
                   const Expr end = definition.input(1)({i[0]});
                   const Expr key = columns.position(i[3], start);
                   const Expr last = is_causal ? minimum(start + i[2], end) : end;
                   const Expr is_visible = columns.is_filled(i[3], start) & (key <= last);
                   return window > 0 ? is_visible & (last - key < window) : is_visible;
                 });
}

/// The bias is given by position. A column that lies past it is not visible.
Value bias_by_column(const Call& call, const Tokens& tokens, const Shape& scores) {
  const Value& given = call.input(kBias, 4, 4);
  const Shape shape = replaced(scores, 1, given.shape()[1]);
  const Expr& length = given.shape()[3];
  const Expr total = call.integer_input(kTotalLength);
  call.builder.require(length >= total, "the bias covers {} keys, but the total length is {}",
                       {length, total});
  const Columns columns = tokens.columns;
  const Shape by_position = broadcast_shapes(call.builder, {given.shape(), replaced(shape, 3, length)});
  return compute(call.builder, "bias", {broadcast_to(call.builder, given, by_position), tokens.starts}, shape,
                 [=](Definition& definition, const Indices& i) {
                   const Expr position = columns.position(i[3], definition.input(1)({i[0]}));
                   return if_else(position < length, definition.input(0)(replaced(i, 3, position)), 0);
                 });
}

/// A sink is one more score for each head, with no value. A smooth softmax has sinks of zero.
Value weights_of(const Call& call, const Value& scores) {
  Builder& builder = call.builder;
  if (call.integer("smooth_softmax", 0) != 1 && !call.has_input(kSink)) return softmax(builder, scores, 3);
  const Value sinks = call.has_input(kSink)
                          ? aligned(builder, cast(builder, call.input(kSink, 1, 1), scores.dtype()), 1, 4)
                          : graph::scalar(scores.dtype(), 0);
  const Value all =
      concat(builder, {scores, broadcast_to(builder, sinks, replaced(scores.shape(), 3, 1))}, 3);
  return slice(builder, softmax(builder, all, 3), 3, {0, scores.shape()[3]});
}

/// The scores with all that is added to them, and the weights that they give.
struct Relevance {
  Value scores;
  Value weights;
};

Relevance relevance_of(const Call& call, const Tokens& tokens, const Value& products) {
  Builder& builder = call.builder;
  const Value is_visible = visible_keys(call, tokens);
  if (!call.has_input(kBias)) {
    const Value scores = masked(builder, products, is_visible);
    return {scores, weights_of(call, scores)};
  }
  const Value bias = masked(
      builder, cast(builder, bias_by_column(call, tokens, products.shape()), products.dtype()), is_visible);
  const Value scores = add(builder, products, bias);
  return {scores, without_blind_rows(builder, weights_of(call, scores), bias)};
}

/// The fourth output, in which a key that is not visible has zero.
Value shown_relevance(const Call& call, const Tokens& tokens, const Relevance& relevance) {
  const int64_t stage = call.integer("qk_output", 0);
  if (!call.wants_output(3)) return {};
  if (stage != 1 && stage != 2) throw Error("qk_output must be 1 or 2 for a fourth output, but is {}", stage);
  return map(call.builder, "or_zero",
             {visible_keys(call, tokens), stage == 1 ? relevance.scores : relevance.weights},
             [&](const auto& x) { return cast(call.input(kQuery).dtype(), select(x[0], x[1], 0)); });
}

Results convert_group_query_attention(const Call& call) {
  Builder& builder = call.builder;
  Heads heads = new_heads(call);
  Shape shape = replaced(heads.query.shape(), 1, heads.key.shape()[1]);
  if (heads.key.shape()[2].is_integer(0)) shape[2] = 0;  // It shares the cache of an earlier layer.
  require_shape(builder, heads.key, shape, "the keys");
  require_shape(builder, heads.value, shape, "the values");
  heads = {heads.query, reshape(builder, heads.key, shape), reshape(builder, heads.value, shape)};
  const Tokens tokens = find_tokens(call, heads);
  normalize_heads(call, heads);
  rotate(call, tokens, heads);
  const Value present_key = join_cache(call, kPastKey, tokens, heads.key);
  const Value present_value = join_cache(call, kPastValue, tokens, heads.value);

  const Relevance relevance = relevance_of(call, tokens, soft_capped(call, scores_of(call, heads)));
  return {merge_heads(builder, weigh_values(builder, relevance.weights, heads)), present_key, present_value,
          shown_relevance(call, tokens, relevance)};
}

}  // namespace

OperatorTable group_query_operators() {
  return {{"com.microsoft.GroupQueryAttention", convert_group_query_attention}};
}

}  // namespace ingot::frontend
