#include "graph/ops/attention.h"

#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/reduction.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {
namespace {

struct Attention final : Operator {
  std::string name() const override { return "attention"; }

  void define(Definition& definition) const override {
    const Buffer& query = definition.input(0);
    const Buffer& key = definition.input(1);
    const Buffer& value = definition.input(2);
    const Buffer keys = pack_panels(definition, key, key.rank() - 2, key_panel);
    const Buffer values = pack_panels(definition, value, value.rank() - 2, value_panel);
    const Buffer products = panel_product(definition, query, keys, key->shape.back());
    const Buffer rounded = definition.compute(
        "product", products->shape, [&](const Indices& at) { return tir::cast(query->dtype, products(at)); });
    const Buffer weights = attention_weights(definition, rounded, before, after, 3, first_after);
    const Buffer sum = panel_product(definition, weights, values, value->shape.back());
    definition.output(store_as(definition, "attention", sum, query->dtype, "attention.output"));
  }

  std::vector<ElementwiseChain::Step> before;
  std::vector<ElementwiseChain::Step> after;
  /// The first input that is an operand of `after`.
  size_t first_after = 0;
  int64_t key_panel = 0;
  int64_t value_panel = 0;
};

}  // namespace

Buffer run_steps(Definition& definition, const std::vector<ElementwiseChain::Step>& steps,
                 const Buffer& start, size_t begin, size_t end) {
  std::vector<Buffer> buffers{start};
  for (size_t i = begin; i < end; ++i) buffers.push_back(definition.input(i));
  for (const ElementwiseChain::Step& step : steps) {
    buffers.push_back(
        static_cast<const Elementwise&>(*step.op).stage(definition, permute(buffers, step.inputs)));
  }
  return steps.empty() ? start : buffers.back();
}

Buffer store_as(Definition& definition, std::string name, const Buffer& source, DType dtype,
                const char* role) {
  Buffer result = definition.compute(std::move(name), source->shape,
                                     [&](const Indices& at) { return tir::cast(dtype, source(at)); });
  definition.keep_as(role);
  return result;
}

Buffer attention_weights(Definition& definition, const Buffer& products,
                         const std::vector<ElementwiseChain::Step>& before,
                         const std::vector<ElementwiseChain::Step>& after, size_t first_before,
                         size_t first_after) {
  const Buffer masked = run_steps(definition, before, products, first_before, first_after);
  const Buffer scores = store_as(definition, "scores", masked, products->dtype, "attention.scores");
  const Buffer shares = Softmax(false).stages(definition, scores);
  const Buffer weights = run_steps(definition, after, shares, first_after, definition.inputs().size());
  return store_as(definition, "weights", weights, products->dtype, "attention.weights");
}

int64_t attention_panel(const Value& query, const Value& right, const tir::Target& target) {
  return tir::choose_tile(target, accumulator_of(query.dtype()), query.shape().end()[-2],
                          right.shape().end()[-2], right.shape().back())
      .columns;
}

Value attention(Builder& builder, const Value& query, const Value& key, const Value& value,
                const ElementwiseChain& before, const ElementwiseChain& after, const tir::Target& target) {
  std::vector<Value> inputs{query, key, value};
  inputs.insert(inputs.end(), before.operands.begin(), before.operands.end());
  Attention op;
  op.before = before.steps;
  op.after = after.steps;
  op.first_after = inputs.size();
  op.key_panel = attention_panel(query, key, target);
  op.value_panel = attention_panel(query, value, target);
  inputs.insert(inputs.end(), after.operands.begin(), after.operands.end());
  return builder.emit(std::move(op), std::move(inputs));
}

Value repack_attention(Builder& builder, const Node& node, const tir::Target& target, tir::Knobs& knobs) {
  if (node.as<Attention>() == nullptr) return {};
  Attention op = *node.as<Attention>();
  const DType dtype = accumulator_of(node.inputs[0].dtype());
  op.key_panel = tir::choose_panel(knobs, "algorithm.key_panel", op.key_panel, target, dtype,
                                   node.inputs[1].shape().back());
  op.value_panel = tir::choose_panel(knobs, "algorithm.value_panel", op.value_panel, target, dtype,
                                     node.inputs[2].shape().back());
  return knobs.turned().empty() ? Value() : builder.emit(std::move(op), node.inputs);
}

}  // namespace ingot::graph
