// ONNX Runtime's attention operators in which each head has keys of its own. They differ in how they get
// their queries, keys and values, and in the order of their inputs.

#include "frontend/operators/neural/attention.h"

#include "frontend/operators/neural/quantization.h"

namespace ingot::frontend {
namespace {

/// A mask of one dimension has a length for each batch, perhaps followed by as many starts. A third form has
/// offsets after the lengths, which only GPUs use.
Value mask_from_lengths(Builder& builder, const Shape& scores, const Value& mask) {
  const Expr& batch = scores[0];
  const Expr& count = mask.shape()[0];
  builder.require(equal(count, batch) | equal(count, 2 * batch) | equal(count, 3 * batch + 2),
                  "a mask of {} entries does not fit a batch of {}", {count, batch});
  return compute(builder, "is_kept", {cast(builder, mask, DType::I64)}, {batch, 1, 1, scores[3]},
                 [=](Definition& definition, const Indices& i) {
                   const Buffer& limits = definition.input(0);
                   const Expr is_before_end = i[3] < limits({i[0]});
                   if (count == batch) return is_before_end;
                   return is_before_end &
                          (i[3] >= if_else(equal(count, 2 * batch), limits({batch + i[0]}), 0));
                 });
}

Value key_mask(Builder& builder, const Shape& scores, const Value& mask) {
  if (mask.rank() == 1) return mask_from_lengths(builder, scores, mask);
  const Shape shape = join({{mask.shape()[0]}, Shape(4 - mask.rank(), 1), part(mask.shape(), 1)});
  return map(builder, "is_kept", {reshape(builder, mask, shape)}, [](const auto& x) { return x[0] > 0; });
}

/// The queries are the last tokens, and each sees the keys up to its own.
Value causal_mask(Builder& builder, const Shape& scores) {
  const Expr past = scores[3] - scores[2];
  return generate(builder, "causal", part(scores, 2), [=](const Indices& i) { return i[1] <= i[0] + past; });
}

/// Where among a node's inputs its masks are.
struct MaskInputs {
  size_t keys;
  std::optional<size_t> bias;
};

Value masked_scores(const Call& call, const Heads& heads, const MaskInputs& inputs) {
  Builder& builder = call.builder;
  Value scores = scores_of(call, heads);
  if (inputs.bias && call.has_input(*inputs.bias))
    scores = masked(builder, scores, call.input(*inputs.bias, 4, 4));
  const double penalty = call.number("mask_filter_value", -10000);
  if (call.has_input(inputs.keys))
    scores =
        masked(builder, scores, key_mask(builder, scores.shape(), call.input(inputs.keys, 1, 3)), penalty);
  return call.flag("unidirectional") ? masked(builder, scores, causal_mask(builder, scores.shape())) : scores;
}

Value attend(Builder& builder, const Value& scores, const Heads& heads) {
  return merge_heads(builder, weigh_values(builder, softmax(builder, scores, 3), heads));
}

/// One of the tensors that lie side by side along an axis.
Value unstack(Builder& builder, const Value& input, size_t axis, int index) {
  builder.require(input.shape()[axis] > index, "a packed input has only {} parts", {input.shape()[axis]});
  return take(builder, input, axis, index);
}

// Attention and QAttention, which project their own input.

/// The widths of the queries, keys and values that the weights give.
Shape projection_widths(const Call& call) {
  Builder& builder = call.builder;
  call.refuse_flags({"do_rotary", "past_present_share_buffer"});  // ONNX Runtime has these only on GPUs.
  call.ignore({"rotary_embedding_dim"});
  const Value& weights = call.input(1, 2, 2);
  Shape widths = settle(builder, graph::to_shape(call.integers("qkv_hidden_sizes")));
  if (widths.empty()) widths.assign(3, simplify(floor_div(weights.shape()[1], 3)));
  if (widths.size() != 3) throw Error("qkv_hidden_sizes must have 3 entries");
  require_shape(builder, weights, {weights.shape()[0], widths[0] + widths[1] + widths[2]}, "the weights");
  if (call.has_input(2)) require_shape(builder, call.input(2), {weights.shape()[1]}, "the bias");
  return widths;
}

/// The cache is one tensor, with the keys stacked on the values.
Results attend_to_projections(const Call& call, const std::vector<Value>& projections, size_t past_input,
                              const MaskInputs& masks) {
  Builder& builder = call.builder;
  const auto cached = [&](int index) {
    const Value past =
        call.has_input(past_input) ? unstack(builder, call.input(past_input, 5, 5), 0, index) : Value();
    return with_past(builder, past, split_heads(call, projections[1 + index], "num_heads"));
  };
  const Heads heads{split_heads(call, projections[0], "num_heads"), cached(0), cached(1)};
  const Value result = attend(builder, masked_scores(call, heads, masks), heads);
  if (!call.wants_output(1)) return result;
  const auto stacked = [&](const Value& half) {
    return reshape(builder, half, inserted(half.shape(), 0, 1));
  };
  return {result, concat(builder, {stacked(heads.key), stacked(heads.value)}, 0)};
}

Results convert_attention(const Call& call) {
  Builder& builder = call.builder;
  std::vector<Value> projections;
  Expr start = 0;
  for (const Expr& width : projection_widths(call)) {
    const Value product =
        matmul(builder, call.input(0, 3, 3), slice(builder, call.input(1), 1, {start, width}));
    const Value bias = call.has_input(2) ? slice(builder, call.input(2), 0, {start, width}) : Value();
    projections.push_back(biased(builder, product, bias));
    start = simplify(start + width);
  }
  return attend_to_projections(call, projections, 4, {.keys = 3, .bias = 5});
}

/// Only the projection is a product of integers.
Results convert_quantized_attention(const Call& call) {
  enum Input : uint8_t {
    kData,
    kWeights,
    kBias,
    kDataScale,
    kWeightScale,
    kMask,
    kDataZero,
    kWeightZero,
    kPast
  };
  Builder& builder = call.builder;
  const Shape widths = projection_widths(call);
  const Value rows = centred(builder, call.input(kData, 3, 3), by_column(call, kDataZero));
  const Value sums =
      matmul(builder, rows, centred(builder, call.input(kWeights), by_column(call, kWeightZero)));
  const Value product = rescaled(builder, sums, call.input(kDataScale, 0, 1), call.input(kWeightScale, 0, 1));
  const Value projected = add(builder, cast(builder, product, call.input(kBias).dtype()), call.input(kBias));
  return attend_to_projections(call, split(builder, projected, 2, widths), kPast, {.keys = kMask});
}

// MultiHeadAttention and its form for one step of a beam search, which are given their projections.

struct MultiHeadInputs {
  size_t bias;
  MaskInputs masks;
  /// The past values follow them, and then the number of tokens that those hold.
  size_t past_keys;
  size_t beams;
};

/// The queries (0), keys (1) or values (2). One that is not given is packed with an earlier one, as
/// [batch, length, heads, operands, head size] or side by side.
Value projection(const Call& call, int index) {
  Builder& builder = call.builder;
  const int source = !call.has_input(1) ? 0 : call.has_input(2) ? index : std::min(index, 1);
  const Value& operand = call.input(source, 3, 5);
  if (operand.rank() == 5)
    return merge_heads(builder, move_axis(builder, unstack(builder, operand, 3, index - source), 2, 1));
  if (!call.has_input(1) && operand.rank() == 3)
    return split(builder, operand, 2, Shape(3, floor_div(operand.shape()[2], 3)))[index];
  if (source != index) throw Error("input {} is missing", index);
  return operand;
}

Heads biased_heads(const Call& call, size_t bias_input) {
  Builder& builder = call.builder;
  std::vector<Value> parts;
  Expr start = 0;
  for (int index = 0; index < 3; ++index) {
    Value operand = projection(call, index);
    // Keys and values that are split already come from a cache, and have their bias.
    if (call.has_input(bias_input) && operand.rank() == 3) {
      const Value& bias = call.input(bias_input, 1, 1);
      const Expr width = operand.shape()[2];
      builder.require(start + width <= bias.shape()[0], "the bias is too short");
      operand = add(builder, operand, slice(builder, bias, 0, {start, width}));
      start = simplify(start + width);
    }
    parts.push_back(split_heads(call, operand, "num_heads"));
  }
  return {parts[0], parts[1], parts[2]};
}

/// A beam search does not reorder its cache. It lists instead, as [batch, beams, tokens], the beam whose row
/// holds each token. That counts only in a step of one token.
Value follow_beams(Builder& builder, const Value& past, const Value& sources, const Expr& new_tokens) {
  const Shape& shape = past.shape();
  const Expr& beams = sources.shape()[1];
  builder.require(equal(sources.shape()[0] * beams, shape[0]) & (sources.shape()[2] >= shape[2]),
                  "cache_indirection does not cover {} sequences of {} tokens", {shape[0], shape[2]});
  return compute(
      builder, "follow_beams", {past, sources}, shape, [=](Definition& definition, const Indices& i) {
        const Expr batch = floor_div(i[0], beams);
        const Expr own = floor_mod(i[0], beams);
        const Expr listed = cast(DType::I64, definition.input(1)({batch, own, i[2]}));
        const Expr beam = definition.checked(select(equal(new_tokens, 1) & (beams > 1), listed, own), beams,
                                             "cache_indirection names a beam that there is not");
        return definition.input(0)(replaced(i, 0, batch * beams + beam));
      });
}

/// Puts the cache of keys (0) or values (1) before `heads`, and returns the cache for the next call. Given
/// its length, a cache is a buffer of a fixed size, into which the new tokens are written.
Value join_cache(const Call& call, const MultiHeadInputs& inputs, int which, Value& heads) {
  Builder& builder = call.builder;
  const size_t past_input = inputs.past_keys + which;
  const size_t length_input = inputs.past_keys + 2;
  const Value fresh = heads;
  if (!call.has_input(past_input) || !call.has_input(length_input)) {
    heads = with_past(builder, call.optional_input(past_input), fresh);
    return heads;
  }
  const Value& buffer = call.input(past_input, 4, 4);
  const Expr length = settle(builder, call.integer_input(length_input));
  const Expr& count = fresh.shape()[2];
  const Expr& room = buffer.shape()[2];
  builder.require(length + count <= room, "{} tokens do not fit a cache of {}", {length + count, room});
  const Value past = slice(builder, buffer, 2, {0, length});
  const Value seen = call.has_input(inputs.beams)
                         ? follow_beams(builder, past, call.input(inputs.beams, 3, 3), count)
                         : past;
  heads = concat(builder, {seen, fresh}, 2);
  const Value spare = slice(builder, buffer, 2, {length + count, settle(builder, room - length - count)});
  return concat(builder, {past, fresh, spare}, 2);
}

Results multi_head_attention(const Call& call, const MultiHeadInputs& inputs) {
  Builder& builder = call.builder;
  Heads heads = biased_heads(call, inputs.bias);
  // Attention to an encoder has no cache, though a search hands it these all the same.
  if (!call.has_input(inputs.past_keys)) call.ignore_inputs({inputs.past_keys + 2, inputs.beams});
  const Value present_key = join_cache(call, inputs, 0, heads.key);
  const Value present_value = join_cache(call, inputs, 1, heads.value);
  const Value scores = masked_scores(call, heads, inputs.masks);
  const Value result = attend(builder, scores, heads);
  if (!call.wants_output(3)) return {result, present_key, present_value};
  // ONNX Runtime shows a later token's score as the lowest float.
  const Value shown = map_real(builder, "finite", scores, [](const Expr& x) {
    return maximum(x, like(x, std::numeric_limits<float>::lowest()));
  });
  return {result, present_key, present_value, cast(builder, shown, result.dtype())};
}

Results convert_multi_head_attention(const Call& call) {
  return multi_head_attention(call, {.bias = 3, .masks = {.keys = 4, .bias = 5}, .past_keys = 6, .beams = 9});
}

Results convert_decoder_masked_attention(const Call& call) {
  // The inputs and outputs say as much, and the shape of cache_indirection gives the number of beams.
  call.ignore({"past_present_share_buffer", "output_qk"});
  call.ignore_inputs({8});
  return multi_head_attention(call,
                              {.bias = 10, .masks = {.keys = 3, .bias = 4}, .past_keys = 5, .beams = 9});
}

}  // namespace

OperatorTable microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", convert_attention},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", convert_decoder_masked_attention},
      {"com.microsoft.MultiHeadAttention", convert_multi_head_attention},
      {"com.microsoft.QAttention", convert_quantized_attention},
  };
}

}  // namespace ingot::frontend
