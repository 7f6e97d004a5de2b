#pragma once

// The cache of ONNX Runtime's GroupQueryAttention. It may have room to spare, and the sequences of a batch
// may fill it to different lengths. A token's position counts from the start of its sequence.

#include "frontend/operators/neural/attention.h"

namespace ingot::frontend::group_query {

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
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryCounts,
};

/// Which key is in each column of the scores.
struct Columns {
  /// The position of a column's key, for a sequence whose new tokens begin at `start`.
  Expr position(const Expr& column, const Expr& start) const;
  /// False for the columns between a short sequence's cache and its new keys.
  Expr is_filled(const Expr& column, const Expr& start) const;
  /// How many of a sequence's first `length` tokens have left the cache.
  Expr evicted(const Expr& length) const;

  Expr count;
  /// Attention does not care about the order of its keys, so the new ones usually start at this column, after
  /// the longest sequence's. That is the form in which other exports have a cache, and it is read in place.
  /// Where this is null, each sequence's keys are copied into one run.
  Expr first_new;
  /// The tokens that the cache has room for.
  Expr room;
  /// Where the cache slides, the tokens that it must keep. Otherwise zero.
  int64_t window = 0;
};

/// Where the tokens of one call lie.
struct Tokens {
  /// The queries of each sequence, padding included.
  Expr count;
  Columns columns;
  /// For each sequence, the positions of its last token and of its first new one. A prompt that is padded on
  /// the right ends before its padding.
  Value lasts;
  Value starts;
};

Tokens find_tokens(const Call& call, const Heads& heads);

/// Joins the cache at input `kPastKey` or `kPastValue` to `heads`, and returns the cache for the next call.
Value join_cache(const Call& call, Input input, const Tokens& tokens, Value& heads);

}  // namespace ingot::frontend::group_query
