// ONNX Runtime's GroupQueryAttention. Its cache may have room to spare, and the sequences of a batch may fill
// it to different lengths. Attention does not care about the order of its keys, so the new ones are put after
// the longest sequence's, and the mask hides each gap. That is the form in which other exports have a cache.

#include "frontend/operators/attention.h"
#include "frontend/operators/rotary.h"
#include "graph/ops/cache.h"

namespace ingot::frontend {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSink,
};

void refuse_unsupported(const Call& call) {
  call.refuse_flags({"sliding_window_cache", "qk_output"});
  for (const char* name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  // These go with a quantized cache, and with inputs that are refused for not being read.
  call.ignore({"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
}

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

/// Where the tokens of one call lie.
struct Tokens {
  Expr count;
  /// How many the longest sequence had before.
  Expr past;
  /// For each sequence, the positions of its last token and of its first new one. A prompt that is padded on
  /// the right ends before its padding.
  Value lasts;
  Value starts;
};

Tokens find_tokens(const Call& call, const Shape& query) {
  Builder& builder = call.builder;
  const Expr& count = query[2];
  const Expr total = call.integer_input(kTotalLength);
  builder.require(total >= count, "the total length is {}, but there are {} new tokens", {total, count});
  const Expr past = settle(builder, total - count);
  const Value& given = call.input(kLastPositions);
  builder.require(equal(volume(given.shape()), query[0]), "seqlens_k has {} entries for a batch of {}",
                  {volume(given.shape()), query[0]});
  const Value lasts =
      compute(builder, "lasts", {reshape(builder, given, {query[0]})}, {query[0]},
              [=](Definition& definition, const Indices& i) {
                return definition.checked(cast(DType::I64, definition.input(0)(i)), past + count,
                                          "seqlens_k must be less than the total length, and not negative");
              });
  return {count, past, lasts,
          compute(builder, "starts", {lasts}, {query[0]}, [=](Definition& definition, const Indices& i) {
            return maximum(definition.input(0)(i) + 1 - count, 0);
          })};
}

void rotate(const Call& call, const Tokens& tokens, Heads& heads) {
  Builder& builder = call.builder;
  if (!call.flag("do_rotary")) {
    call.ignore({"rotary_interleaved"});
    call.ignore_inputs({kCosines, kSines, kPositions});
    return;
  }
  const Value positions =
      call.has_input(kPositions)
          ? call.input(kPositions, 2, 2)
          : compute(
                builder, "positions", {tokens.starts}, {tokens.starts.shape()[0], tokens.count},
                [](Definition& definition, const Indices& i) { return definition.input(0)({i[0]}) + i[1]; });
  const Value cosines = gather(builder, call.input(kCosines, 2, 2), positions, 0);
  const Value sines = gather(builder, call.input(kSines, 2, 2), positions, 0);
  for (Value* operand : {&heads.query, &heads.key})
    *operand = rotate_pairs(builder, *operand, 2, cosines, sines, call.flag("rotary_interleaved"));
}

/// The position in its sequence of the key in a column of the scores.
Expr position_of(const Expr& column, const Expr& start, const Expr& past) {
  return select(column < past, column, column - past + start);
}

Value visible_keys(const Call& call, const Tokens& tokens) {
  const bool is_causal = call.flag("causal", true);
  const int64_t window = call.integer("local_window_size", -1);
  if (window == 0 || (window > 0 && !is_causal))
    throw Error("local_window_size must be -1, or if causal positive");
  const Expr past = tokens.past;
  const Shape shape{tokens.starts.shape()[0], 1, tokens.count, past + tokens.count};
  return compute(call.builder, "is_visible", {tokens.starts, tokens.lasts}, shape,
                 [=](Definition& definition, const Indices& i) {
                   const Expr start = definition.input(0)({i[0]});
                   const Expr key = position_of(i[3], start, past);
                   const Expr last = is_causal ? start + i[2] : definition.input(1)({i[0]});
                   const Expr is_visible = ((i[3] < start) | (i[3] >= past)) & (key <= last);
                   return window > 0 ? is_visible & (last - key < window) : is_visible;
                 });
}

Value bias_by_column(const Call& call, const Tokens& tokens, const Shape& scores) {
  const Shape shape = replaced(scores, 1, call.input(kBias, 4, 4).shape()[1]);
  const Expr past = tokens.past;
  return compute(
      call.builder, "bias", {broadcast_to(call.builder, call.input(kBias), shape), tokens.starts}, shape,
      [=](Definition& definition, const Indices& i) {
        return definition.input(0)(replaced(i, 3, position_of(i[3], definition.input(1)({i[0]}), past)));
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

Value masked_weights(const Call& call, const Tokens& tokens, const Value& scores) {
  Builder& builder = call.builder;
  const Value is_visible = visible_keys(call, tokens);
  if (!call.has_input(kBias)) return weights_of(call, masked(builder, scores, is_visible));
  const Value bias = masked(
      builder, cast(builder, bias_by_column(call, tokens, scores.shape()), scores.dtype()), is_visible);
  return without_blind_rows(builder, weights_of(call, add(builder, scores, bias)), bias);
}

/// Puts the cache before `heads`, and returns the cache for the next call.
Value join_cache(const Call& call, size_t input, const Tokens& tokens, Value& heads) {
  Builder& builder = call.builder;
  const Value fresh = heads;
  const Expr room = call.has_input(input) ? call.input(input, 4, 4).shape()[2] : 0;
  builder.require(tokens.past <= room, "the total length needs {} tokens from the cache, which has {}",
                  {tokens.past, room});
  if (!call.has_input(input)) return fresh;
  const Value& past = call.input(input);
  require_shape(builder, past, replaced(fresh.shape(), 2, room), "the cache");
  heads = concat(builder, {slice(builder, past, 2, {0, tokens.past}), fresh}, 2);
  return builder.emit(graph::WriteTokens(maximum(room, tokens.past + tokens.count)),
                      {past, fresh, tokens.starts});
}

Results convert_group_query_attention(const Call& call) {
  Builder& builder = call.builder;
  refuse_unsupported(call);
  Heads heads = new_heads(call);
  const Shape shape = replaced(heads.query.shape(), 1, heads.key.shape()[1]);
  require_shape(builder, heads.key, shape, "the keys");
  require_shape(builder, heads.value, shape, "the values");
  heads = {heads.query, reshape(builder, heads.key, shape), reshape(builder, heads.value, shape)};
  const Tokens tokens = find_tokens(call, shape);
  rotate(call, tokens, heads);
  const Value present_key = join_cache(call, kPastKey, tokens, heads.key);
  const Value present_value = join_cache(call, kPastValue, tokens, heads.value);

  const Value weights = masked_weights(call, tokens, soft_capped(call, scores_of(call, heads)));
  return {merge_heads(builder, weigh_values(builder, weights, heads)), present_key, present_value};
}

}  // namespace

OperatorTable group_query_operators() {
  return {{"com.microsoft.GroupQueryAttention", convert_group_query_attention}};
}

}  // namespace ingot::frontend
