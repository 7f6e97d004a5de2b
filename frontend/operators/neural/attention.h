#pragma once

// The steps that the attention operators share.

#include <limits>

#include "frontend/operators/common.h"

namespace ingot::frontend {

inline constexpr double kExcluded = -std::numeric_limits<double>::infinity();

/// Each is [batch, heads, length, head size].
struct Heads {
  Value query;
  Value key;
  Value value;
};

/// From [batch, length, heads * head size], unless it is split already.
Value split_heads(const Call& call, const Value& input, const char* count_attribute);
Value merge_heads(Builder& builder, const Value& input);
/// Repeats each head for the consecutive ones of `heads` that share it. Short floats become f32.
Value share_heads(Builder& builder, const Value& input, const Expr& heads);
/// Puts `past` before the current tokens, unless it is null.
Value with_past(Builder& builder, const Value& past, const Value& current);

/// The scaled products of queries and keys, in f32 or f64.
Value scores_of(const Call& call, const Heads& heads);
/// Applies the attribute "softcap", if the node has one.
Value soft_capped(const Call& call, const Value& scores);
/// Adds a mask of numbers; or for one of bools, adds `penalty` where it is false.
Value masked(Builder& builder, const Value& scores, const Value& mask, double penalty = kExcluded);
/// Gives a query that sees no key weights of zero. That is told from the bias, so a NaN in the data still
/// shows.
Value without_blind_rows(Builder& builder, const Value& weights, const Value& bias);
Value weigh_values(Builder& builder, const Value& weights, const Heads& heads);

}  // namespace ingot::frontend
