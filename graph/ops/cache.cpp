#include "graph/ops/cache.h"

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "tir/ir/hints.h"

namespace ingot::graph {
namespace {

/// What the two versions of the operator share.
class Stages {
 public:
  Stages(const CachedAttention& op, Definition& definition)
      : op_(op),
        definition_(definition),
        query_(definition.input(CachedAttention::kQuery)),
        length_(definition.size(op.length)),
        tokens_(definition.size(op.length + definition.input(CachedAttention::kNewKeys)->shape[kTokenAxis])) {
  }

  const Buffer& query() const { return query_; }
  const Expr& tokens() const { return tokens_; }
  const Expr& depth() const { return query_->shape.back(); }
  const Expr& width() const { return definition_.input(CachedAttention::kNewValues)->shape.back(); }
  /// The batch and the heads, followed by two more extents.
  Shape shape(const Expr& rows, const Expr& columns) const {
    return joined(batch_of(query_->shape), {rows, columns});
  }
  Shape by_query(const Expr& columns) const { return shape(query_->shape[kTokenAxis], columns); }

  /// `head` starts with the indices of a sequence and of a head of queries.
  Expr key(const Indices& head, const Expr& token, const Expr& element) const {
    return cached(CachedAttention::kPastKeys, head, token, element);
  }
  Expr value(const Indices& head, const Expr& token, const Expr& element) const {
    return cached(CachedAttention::kPastValues, head, token, element);
  }

  /// From the products of queries and keys to what the values are weighed with.
  Buffer weights(const Buffer& products) const {
    const Buffer scaled = definition_.compute("product", products->shape, [&](const Indices& at) {
      return tir::cast(query_->dtype, products(at) * tir::constant(products->dtype, op_.key_scale));
    });
    const size_t first_after = CachedAttention::kFirstOperand + op_.before.operands.size();
    return attention_weights(definition_, scaled, op_.before.steps, op_.after.steps,
                             CachedAttention::kFirstOperand, first_after);
  }

 private:
  Expr cached(size_t input, const Indices& head, const Expr& token, const Expr& element) const {
    const Buffer& past = definition_.input(input);
    const Buffer& fresh = definition_.input(input + 1);
    const Expr shared = tir::floor_div(head[1], query_->shape[1].integer() / past->shape[1].integer());
    return widen(tir::if_else(token < length_, past({head[0], shared, token, element}),
                              fresh({head[0], shared, token - length_, element})));
  }

  const CachedAttention& op_;
  Definition& definition_;
  Buffer query_;
  Expr length_;
  Expr tokens_;
};

}  // namespace

bool extends_cache(const Node& node) {
  const auto* concat = node.as<Concat>();
  return concat != nullptr && concat->axis == kTokenAxis && node.inputs.size() == 2 &&
         node.inputs[0].rank() == kCacheRank && runtime::is_float(node.inputs[0].dtype()) &&
         !node.inputs[0].shape()[kTokenAxis].is_integer();
}

void WriteTokens::define(Definition& definition) const {
  const Buffer& past = definition.input(0);
  const Buffer& fresh = definition.input(1);
  Shape shape = past->shape;
  shape[kTokenAxis] = length;
  definition.output(definition.compute("present", shape, [&](const Indices& at) {
    const Expr start = definition.input(2)({at[0]});
    const Expr offset = at[kTokenAxis] - start;
    const Expr written =
        tir::if_else(offset < fresh->shape[kTokenAxis], fresh({at[0], at[1], offset, at[3]}), 0);
    return tir::if_else(offset < 0, past(at), written);
  }));
}

void CachedAttention::define_step(Definition& definition) const {
  const Stages stages(*this, definition);
  const Buffer products = definition.reduce("products", stages.by_query(stages.tokens()), Reducer::Sum,
                                            {stages.depth()}, [&](const Indices& at, const Indices& k) {
                                              return widen(stages.query()(joined(batch_of(at, 1), k))) *
                                                     stages.key(at, at.back(), k[0]);
                                            });
  definition.annotate(tir::hint::kRole, "attention.products");
  const Buffer weights = stages.weights(products);
  const Buffer sum = definition.reduce("sum", stages.by_query(stages.width()), Reducer::Sum,
                                       {stages.tokens()}, [&](const Indices& at, const Indices& token) {
                                         return widen(weights(joined(batch_of(at, 1), token))) *
                                                stages.value(at, token[0], at.back());
                                       });
  definition.output(store_as(definition, "attention", sum, stages.query()->dtype, "attention.step"));
}

void CachedAttention::define_bulk(Definition& definition) const {
  const Stages stages(*this, definition);
  const Buffer keys = definition.compute("keys", stages.shape(stages.depth(), stages.tokens()),
                                         [&](const Indices& at) { return stages.key(at, at[3], at[2]); });
  const Buffer values = definition.compute("values", stages.shape(stages.tokens(), stages.width()),
                                           [&](const Indices& at) { return stages.value(at, at[2], at[3]); });
  const Buffer packed_keys = pack_panels(definition, keys, 2, key_panel);
  const Buffer packed_values = pack_panels(definition, values, 2, value_panel);
  const Buffer weights =
      stages.weights(panel_product(definition, stages.query(), packed_keys, stages.tokens()));
  const Buffer sum = panel_product(definition, weights, packed_values, stages.width());
  definition.output(store_as(definition, "attention", sum, stages.query()->dtype, "attention.output"));
}

}  // namespace ingot::graph
