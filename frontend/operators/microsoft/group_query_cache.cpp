#include "frontend/operators/microsoft/group_query_cache.h"

#include "frontend/operators/neural/quantization.h"
#include "graph/ops/cache.h"

namespace ingot::frontend::group_query {
namespace {

/// What is added to a code of four bits to store it.
constexpr int kNibbleOffset = 8;

std::string quantization_of(const Call& call, Input input) {
  return call.choice(input == kPastKey ? "k_quant_type" : "v_quant_type",
                     {"NONE", "PER_TENSOR", "PER_CHANNEL"});
}

/// A layer that shares an earlier one's cache brings no keys: that layer has written them.
bool brings_no_tokens(const Value& heads) { return heads.shape()[2].is_integer(0); }

bool can_read_in_place(const Call& call, const Heads& heads) {
  const bool is_plain =
      quantization_of(call, kPastKey) == "NONE" && quantization_of(call, kPastValue) == "NONE";
  return is_plain && !call.flag("sliding_window_cache") && !call.has_input(kQueryCounts) &&
         !call.wants_output(3) && !brings_no_tokens(heads.key);
}

Columns find_columns(const Call& call, const Heads& heads, const Expr& total) {
  Builder& builder = call.builder;
  const Expr& count = heads.query.shape()[2];
  const Expr room = call.has_input(kPastKey) ? call.input(kPastKey, 4, 4).shape()[2] : 0;
  if (call.flag("sliding_window_cache")) {
    const int64_t window = call.positive("local_window_size");
    builder.require(room >= window, "a sliding cache of {} tokens cannot hold a window of {}",
                    {room, window});
    if (call.wants_output(3) || brings_no_tokens(heads.key))
      throw Error("a sliding cache needs new keys, and cannot show its scores");
    return {.count = settle(builder, room + count), .room = room, .window = window};
  }
  builder.require(total >= count, "the total length is {}, but there are {} new tokens", {total, count});
  if (!can_read_in_place(call, heads)) return {.count = settle(builder, total), .room = room};
  const Expr past = settle(builder, total - count);
  return {.count = past + count, .first_new = past, .room = room};
}

Value one_for_each_sequence(const Call& call, Input input, const Expr& batch, std::string_view name) {
  const Value& given = call.input(input);
  call.builder.require(equal(volume(given.shape()), batch),
                       fmt::format("{} has {{}} entries for a batch of {{}}", name),
                       {volume(given.shape()), batch});
  return reshape(call.builder, given, {batch});
}

Value find_starts(const Call& call, const Value& lasts, const Expr& count) {
  if (!call.has_input(kQueryCounts)) {
    return compute(call.builder, "starts", {lasts}, lasts.shape(),
                   [=](Definition& definition, const Indices& i) {
                     return maximum(definition.input(0)(i) + 1 - count, 0);
                   });
  }
  const Value counts = one_for_each_sequence(call, kQueryCounts, lasts.shape()[0], "query_seqlens");
  return compute(
      call.builder, "starts", {lasts, counts}, lasts.shape(), [=](Definition& definition, const Indices& i) {
        const Expr length = definition.input(0)(i) + 1;
        return length -
               definition.checked(cast(DType::I64, definition.input(1)(i)), minimum(count, length) + 1,
                                  "query_seqlens must be from 0 to the number of queries and of tokens");
      });
}

Value join_in_place(const Call& call, Input input, const Tokens& tokens, Value& heads) {
  Builder& builder = call.builder;
  const Value fresh = heads;
  const Columns& columns = tokens.columns;
  const Expr room = call.has_input(input) ? call.input(input, 4, 4).shape()[2] : 0;
  builder.require(columns.first_new <= room, "the total length needs {} tokens from the cache, which has {}",
                  {columns.first_new, room});
  if (!call.has_input(input)) return fresh;
  const Value& past = call.input(input);
  require_shape(builder, past, replaced(fresh.shape(), 2, room), "the cache");
  heads = concat(builder, {slice(builder, past, 2, {0, columns.first_new}), fresh}, 2);
  return builder.emit(graph::WriteTokens(maximum(room, columns.count)), {past, fresh, tokens.starts});
}

/// The part of each sequence that a cache of `length` tokens would hold, were it evicted as at `ends`. What
/// follows a sequence is zero, whatever the spare room held.
Value in_order(Builder& builder, const Value& past, const Value& fresh, const Tokens& tokens,
               const Value& ends, const Expr& length) {
  const Columns columns = tokens.columns;
  const auto element = [=](Definition& definition, const Indices& i) {
    const Buffer& cache = definition.input(0);
    const Buffer& added = definition.input(1);
    const Expr end = definition.input(2)({i[0]}) + 1;
    const Expr held = added->shape[2].is_integer(0) ? end : definition.input(3)({i[0]});
    const Expr dropped = columns.evicted(held);
    const Expr kept = definition.checked(held - dropped, cache->shape[2] + 1,
                                         "seqlens_k needs more tokens than the cache has");
    const Expr position = columns.evicted(definition.input(4)({i[0]})) + i[2];
    return if_else(position - dropped < kept, cache(replaced(i, 2, position - dropped)),
                   if_else((position >= held) & (position < end), added(replaced(i, 2, position - held)), 0));
  };
  return compute(builder, "in_order", {past, fresh, tokens.lasts, tokens.starts, ends},
                 replaced(fresh.shape(), 2, length), element);
}

/// How a cache holds its elements: as they are, as i8 codes, or two codes to a byte, the low bits first.
struct Encoding {
  Value encode(Builder& builder, const Value& heads) const {
    if (!scale) return heads;
    const Value codes = quantized(builder, heads, scale, graph::scalar(DType::I8, 0));
    if (bits == 8) return codes;
    const Expr& size = heads.shape()[3];
    builder.require(equal(floor_mod(size, 2), 0), "a head of {} elements does not fill whole bytes", {size});
    return compute(builder, "pack", {codes}, replaced(heads.shape(), 3, simplify(floor_div(size, 2))),
                   [](Definition& definition, const Indices& i) {
                     const auto nibble = [&](int which) {
                       const Expr code =
                           cast(DType::I32, definition.input(0)(replaced(i, 3, 2 * i[3] + which)));
                       return clamp(code + kNibbleOffset, 0, 15);
                     };
                     return cast(DType::U8, nibble(0) + nibble(1) * 16);
                   });
  }

  Value decode(Builder& builder, Value stored, DType dtype) const {
    if (!scale) return stored;
    if (bits == 4) {
      stored = compute(
          builder, "unpack", {stored}, replaced(stored.shape(), 3, simplify(2 * stored.shape()[3])),
          [](Definition& definition, const Indices& i) {
            const Expr byte = cast(DType::I32, definition.input(0)(replaced(i, 3, floor_div(i[3], 2))));
            const Expr nibble =
                select(equal(floor_mod(i[3], 2), 0), floor_mod(byte, 16), floor_div(byte, 16));
            return cast(DType::I8, nibble - kNibbleOffset);
          });
    }
    return dequantized(builder, stored, scale, {}, dtype);
  }

  Value scale;
  int64_t bits = 0;
};

Encoding encoding_of(const Call& call, Input input, const Shape& heads) {
  const std::string kind = quantization_of(call, input);
  if (kind == "NONE") return {};
  const int64_t bits = call.integer("kv_cache_bit_width");
  if (bits != 4 && bits != 8) throw Error("kv_cache_bit_width must be 4 or 8, not {}", bits);
  const Shape shape = kind == "PER_TENSOR" ? Shape() : Shape{heads[1], 1, heads[3]};
  return {reshape(call.builder, call.input(input == kPastKey ? kKeyScale : kValueScale), shape), bits};
}

Value join_in_order(const Call& call, Input input, const Tokens& tokens, Value& heads) {
  Builder& builder = call.builder;
  const Columns& columns = tokens.columns;
  const Encoding encoding = encoding_of(call, input, heads.shape());
  const Value fresh = encoding.encode(builder, heads);
  const Value past = call.has_input(input) ? call.input(input) : slice(builder, fresh, 2, {0, 0});
  require_shape(builder, past, replaced(fresh.shape(), 2, columns.room), "the cache");
  if (past.dtype() != fresh.dtype())
    throw Error("the cache is {}, but must be {}", name_of(past.dtype()), name_of(fresh.dtype()));
  heads = encoding.decode(builder, in_order(builder, past, fresh, tokens, tokens.starts, columns.count),
                          heads.dtype());
  const Value ends = add(builder, tokens.lasts, graph::scalar(DType::I64, 1));
  const Expr room = columns.window > 0 ? columns.room : settle(builder, maximum(columns.room, columns.count));
  return in_order(builder, past, fresh, tokens, ends, room);
}

}  // namespace

Expr Columns::position(const Expr& column, const Expr& start) const {
  return first_new ? select(column < first_new, column, column - first_new + start) : evicted(start) + column;
}

Expr Columns::is_filled(const Expr& column, const Expr& start) const {
  return first_new ? (column < start) | (column >= first_new) : tir::boolean(true);
}

Expr Columns::evicted(const Expr& length) const {
  if (window == 0) return 0;
  // A full cache drops all but the window at once, so that it need not move at every step.
  const Expr at_once = room - window + 1;
  return ceil_div(maximum(length - room, 0), at_once) * at_once;
}

Tokens find_tokens(const Call& call, const Heads& heads) {
  const Shape& query = heads.query.shape();
  const Expr total = call.integer_input(kTotalLength);
  const Columns columns = find_columns(call, heads, total);
  const Expr limit = columns.window > 0 ? settle(call.builder, total) : columns.count;
  const Value lasts =
      compute(call.builder, "lasts", {one_for_each_sequence(call, kLastPositions, query[0], "seqlens_k")},
              {query[0]}, [=](Definition& definition, const Indices& i) {
                return definition.checked(cast(DType::I64, definition.input(0)(i)), limit,
                                          "seqlens_k must be less than the total length, and not negative");
              });
  return {query[2], columns, lasts, find_starts(call, lasts, query[2])};
}

Value join_cache(const Call& call, Input input, const Tokens& tokens, Value& heads) {
  call.ignore({"kv_cache_bit_width"});  // It means nothing unless the cache is quantized.
  return tokens.columns.first_new ? join_in_place(call, input, tokens, heads)
                                  : join_in_order(call, input, tokens, heads);
}

}  // namespace ingot::frontend::group_query
