#include "graph/ops/attention.h"

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {

void Attention::define(Definition& definition) const {
  const Elements of(*this, definition);
  const Buffer products =
      definition.reduce("products", joined(of.heads, {of.queries, of.tokens}), Reducer::Sum, {of.depth},
                        [&](const Indices& at, const Indices& k) {
                          return widen(of.query(batch_of(at), rows_of(at), k[0])) *
                                 widen(of.key(batch_of(at), at.back(), k[0]));
                        });
  const Buffer scores = definition.compute("scores", products->shape, [&](const Indices& at) {
    return of.score(products(at), batch_of(at), rows_of(at), at.back());
  });
  const Buffer shares = Softmax(false).stages(definition, scores);
  const Buffer sum = definition.reduce("sum", joined(of.heads, {of.queries, of.width}), Reducer::Sum,
                                       {of.tokens}, [&](const Indices& at, const Indices& token) {
                                         return of.weight(shares(joined(batch_of(at, 1), token)),
                                                          batch_of(at), rows_of(at)) *
                                                widen(of.value(batch_of(at), token[0], at.back()));
                                       });
  definition.output(definition.compute("attention", sum->shape,
                                       [&](const Indices& at) { return tir::cast(of.dtype, sum(at)); }));
}

Attention::Elements::Elements(const Attention& op, const Definition& definition)
    : dtype(definition.input(kValues)->dtype),
      heads(batch_of(definition.input(kQuery)->shape)),
      queries(rows_of(definition.input(kQuery)->shape)),
      tokens(rows_of(definition.input(kValues)->shape)),
      depth(definition.input(kQuery)->shape.back()),
      width(definition.input(kValues)->shape.back()),
      op_(op),
      inputs_(definition.inputs()),
      first_operand_((op.cached_tokens ? kPastValues : kValues) + 1) {
  if (!op.cached_tokens) return;
  cached_tokens_ = definition.size(op.cached_tokens);
  tokens = definition.size(op.cached_tokens + tokens);
}

Expr Attention::Elements::query(const Indices& head, const Expr& query, const Expr& element) const {
  return inputs_[kQuery](joined(head, {query, element}));
}

Expr Attention::Elements::key(const Indices& head, const Expr& token, const Expr& element) const {
  return cached_tokens_ ? cached(kPastKeys, kKeys, head, token, element)
                        : inputs_[kKeys](joined(head, {element, token}));
}

Expr Attention::Elements::value(const Indices& head, const Expr& token, const Expr& element) const {
  return cached_tokens_ ? cached(kPastValues, kValues, head, token, element)
                        : inputs_[kValues](joined(head, {token, element}));
}

Expr Attention::Elements::score(const Expr& product, const Indices& head, const Expr& query,
                                const Expr& token) const {
  const Expr scaled = op_.key_scale == 1 ? product : product * tir::like(product, op_.key_scale);
  return evaluate(op_.score, first_operand_, scaled, joined(head, {query, token}));
}

Expr Attention::Elements::weight(const Expr& share, const Indices& head, const Expr& query) const {
  return evaluate(op_.weight, first_operand_ + op_.score.arguments.size() - 1, share,
                  joined(head, {query, 0}));
}

Expr Attention::Elements::cached(Input past, Input fresh, const Indices& head, const Expr& token,
                                 const Expr& element) const {
  const Expr shared = tir::floor_div(head[1], heads[1].integer() / inputs_[past]->shape[1].integer());
  return tir::if_else(token < cached_tokens_, inputs_[past]({head[0], shared, token, element}),
                      inputs_[fresh]({head[0], shared, token - cached_tokens_, element}));
}

Expr Attention::Elements::evaluate(const Elementwise& map, size_t first_input, const Expr& argument,
                                   const Indices& at) const {
  tir::Substitution values{{map.arguments[0], tir::cast(map.arguments[0].dtype(), argument)}};
  for (size_t i = 1; i < map.arguments.size(); ++i) {
    const Buffer& operand = inputs_[first_input + i - 1];
    values[map.arguments[i]] = operand(broadcast_indices(operand->shape, at));
  }
  return widen(tir::substitute(map.body, values));
}

}  // namespace ingot::graph
