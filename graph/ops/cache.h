#pragma once

// A decoder's cache holds the keys or values of the tokens so far, as [batch, heads, tokens, head size].

#include "graph/ir/builder.h"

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

}  // namespace ingot::graph
