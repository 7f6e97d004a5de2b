#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// Every node of a merged product lists the origins of all its parts. A deep decoder has some 60 of them.
constexpr size_t kMostMerged = 128;

/// `input × weight + bias`, where the bias may be missing.
struct Projection {
  const Node* product;
  Value bias;
  /// The product or the sum.
  const Node* last;
};

/// By the input that they share. Only projections that are then cut into heads count: others have an
/// epilogue of their own, which a merged product could not run.
std::unordered_map<Value, std::vector<Projection>> find_projections(const Function& function) {
  std::unordered_map<Value, std::vector<const Node*>> users;
  for (const Node& node : function.nodes) {
    for (const Value& input : node.inputs) users[input].push_back(&node);
  }
  for (const Result& result : function.results) users[result.value].push_back(nullptr);
  const auto only_user = [&](const Node* node) {
    const std::vector<const Node*>& all = users[node->outputs[0]];
    return all.size() == 1 ? all[0] : nullptr;
  };

  std::unordered_map<Value, std::vector<Projection>> projections;
  for (const Node& node : function.nodes) {
    if (!node.as<MatMul>() || !node.inputs[1]->data || node.inputs[1].rank() != 2 ||
        node.inputs[0]->is_constant)
      continue;
    Projection projection{&node, {}, &node};
    if (const Node* sum = only_user(&node); sum && is(*sum, tir::Op::Add)) {
      const std::optional<WithConstant> operands = split_constant(*sum);
      if (!operands || !operands->constant->data ||
          operands->constant.shape() != Shape{node.outputs[0].shape().back()})
        continue;
      projection = {&node, operands->constant, sum};
    }
    const Node* next = only_user(projection.last);
    if (next && next->as<Reshape>()) projections[node.inputs[0]].push_back(projection);
  }
  return projections;
}

Value merged_product(Builder& builder, const Value& input, const std::vector<Projection>& projections) {
  std::vector<Value> weights;
  std::vector<Value> biases;
  Origins origins;
  for (const Projection& projection : projections) {
    const Value& weight = weights.emplace_back(projection.product->inputs[1]);
    biases.push_back(projection.bias
                         ? projection.bias
                         : constant(Tensor::zeros(weight.dtype(), {weight.shape()[1].integer()})));
    merge(origins, projection.product->origins);
    merge(origins, projection.last->origins);
  }
  builder.set_origins(std::move(origins));
  Value product = matmul(builder, input, concat(builder, weights, 1));
  if (std::ranges::none_of(projections, [](const Projection& projection) { return bool{projection.bias}; }))
    return product;
  return apply(builder, tir::Op::Add, {product, concat(builder, biases, 0)});
}

}  // namespace

Function merge_parallel_products(const Function& function) {
  struct Part {
    const std::vector<Projection>* group;
    Value product;
    int64_t start;
  };
  const auto projections = find_projections(function);
  std::unordered_map<Value, Part> parts;
  for (const auto& [input, group] : projections) {
    if (group.size() < 2 || group.size() > kMostMerged) continue;
    int64_t start = 0;
    for (const Projection& projection : group) {
      parts[projection.last->outputs[0]] = {&group, projection.product->outputs[0], start};
      start += projection.product->outputs[0].shape().back().integer();
    }
  }

  std::unordered_map<const std::vector<Projection>*, Value> merged;
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    const auto part = parts.find(node.outputs[0]);
    if (part == parts.end()) return Value();
    Value& whole = merged[part->second.group];
    if (!whole) {
      const Value input =
          (node.as<MatMul>() ? &node : rewriter.builder.producer(part->second.product))->inputs[0];
      whole = merged_product(rewriter.builder, input, *part->second.group);
    }
    rewriter.builder.set_origins({});
    return slice(rewriter.builder, whole, whole.rank() - 1,
                 {part->second.start, node.outputs[0].shape().back()});
  });
}

}  // namespace ingot::graph
