#pragma once

#include "graph/ops/elementwise.h"

namespace ingot::graph {

/// `weight(softmax(score(query × keys))) × values`. The first inputs are [batch..., queries, depth],
/// [batch..., depth, keys] and [batch..., keys, width].
///
/// With a cache, the keys and values are its first tokens and then the new ones, each as [batch, heads,
/// tokens, head size]. Neighbouring heads of queries may share a head of those.
struct Attention final : Operator {
  /// The last two are there only with a cache. The operands of `score` follow, and then those of `weight`.
  enum Input : uint8_t { kQuery, kKeys, kValues, kPastKeys, kPastValues };
  class Elements;

  std::string name() const override { return cached_tokens ? "cached_attention" : "attention"; }
  void define(Definition& definition) const override;

  /// Null if there is no cache.
  Expr cached_tokens;
  double key_scale = 1;
  /// Scaling and masking. Its first argument is the product of a query and a key.
  Elementwise score;
  /// Its first argument is a result of the softmax. It only scales or clears whole rows of those, so it may
  /// as well be applied to a row's common factor.
  Elementwise weight;
};

/// The operands as every way to compute attention sees them. `head` stands for all the indices of the batch.
class Attention::Elements {
 public:
  Elements(const Attention& op, const Definition& definition);

  Expr query(const Indices& head, const Expr& query, const Expr& element) const;
  Expr key(const Indices& head, const Expr& token, const Expr& element) const;
  Expr value(const Indices& head, const Expr& token, const Expr& element) const;
  /// These take and give floats as they are summed.
  Expr score(const Expr& product, const Indices& head, const Expr& query, const Expr& token) const;
  Expr weight(const Expr& share, const Indices& head, const Expr& query) const;

  DType dtype;
  Shape heads;
  Expr queries;
  Expr tokens;
  Expr depth;
  Expr width;

 private:
  Expr cached(Input past, Input fresh, const Indices& head, const Expr& token, const Expr& element) const;
  Expr evaluate(const Elementwise& map, size_t first_input, const Expr& argument, const Indices& at) const;

  const Attention& op_;
  std::vector<Buffer> inputs_;
  Expr cached_tokens_;
  size_t first_operand_;
};

}  // namespace ingot::graph
