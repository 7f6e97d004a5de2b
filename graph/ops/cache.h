#pragma once

// A decoder's cache holds the keys or values of the tokens so far, as [batch, heads, tokens, head size].

#include "graph/ops/attention.h"
#include "graph/ops/versioned.h"

namespace ingot::graph {

inline constexpr size_t kCacheRank = 4;
inline constexpr size_t kTokenAxis = 2;

/// Whether the node is a Concat of a cache, which has a symbolic length, and more tokens.
bool extends_cache(const Node& node);

/// The inputs are a cache, more tokens, and for each sequence the i64 position that those go to. The result
/// has room for `length` tokens, with zeros after the last.
struct WriteTokens final : Operator {
  explicit WriteTokens(Expr length) : length(std::move(length)) {}
  std::string name() const override { return "write_tokens"; }
  void define(Definition& definition) const override;

  Expr length;
};

/// Attention that reads keys and values where they lie: the first `length` tokens of a cache, and then the
/// new ones. Neighbouring heads of queries may share a head of those.
struct CachedAttention final : Versioned {
  /// The chains' operands follow these.
  enum Input : uint8_t { kQuery, kPastKeys, kNewKeys, kPastValues, kNewValues, kFirstOperand };

  std::string name() const override { return "cached_attention"; }
  /// Dot products with the keys, and a weighted sum of the values. Nothing is copied.
  void define_step(Definition& definition) const override;
  /// Packs the keys and values, as plain attention does.
  void define_bulk(Definition& definition) const override;

  Expr length;
  double key_scale = 1;
  ElementwiseChain before;
  ElementwiseChain after;
  int64_t key_panel = 0;
  int64_t value_panel = 0;
};

}  // namespace ingot::graph
