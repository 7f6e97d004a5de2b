#include <utility>

#include "graph/ir/instructions.h"
#include "graph/ops/attention.h"
#include "graph/ops/cache.h"
#include "graph/ops/movement.h"
#include "graph/passes/passes.h"
#include "runtime/core/shape.h"

namespace ingot::graph {
namespace {

/// By each parameter that is a cache, the node whose result is that cache with more tokens.
using Caches = std::unordered_map<Value, const Node*>;

bool is_view_of_tokens(const Node& node) {
  return node.as<Reshape>() && node.inputs[0].rank() == kCacheRank && node.outputs[0].rank() == kCacheRank &&
         node.inputs[0].shape()[kTokenAxis] == node.outputs[0].shape()[kTokenAxis];
}

Caches find_caches(const Function& function) {
  const std::unordered_set<Value> parameters(function.parameters.begin(), function.parameters.end());
  std::unordered_map<Value, int> returns;
  for (const Result& result : function.results) ++returns[result.value];
  // A past whose other extents have names of their own is viewed in the shape of the new tokens.
  std::unordered_map<Value, Value> viewed;
  Caches caches;
  for (const Node& node : function.nodes) {
    if (is_view_of_tokens(node)) viewed[node.outputs[0]] = node.inputs[0];
    if (!extends_cache(node) && !node.as<WriteTokens>()) continue;
    const Value& past = viewed.contains(node.inputs[0]) ? viewed.at(node.inputs[0]) : node.inputs[0];
    if (parameters.contains(past) && !past.shape()[kTokenAxis].is_integer() && returns[node.outputs[0]] == 1)
      caches.try_emplace(past, &node);
  }
  return caches;
}

/// The shape of the parameter that gives the caches' length. An exporter may call that by another name in
/// each cache. A name that other extents have too goes into the shape, so that each run checks that they
/// agree.
Shape bind_lengths(Builder& builder, const Function& function, const Caches& caches) {
  std::unordered_set<Expr> other_extents;
  for (const Value& parameter : function.parameters) {
    for (size_t axis = 0; axis < parameter.rank(); ++axis) {
      if (axis != kTokenAxis || !caches.contains(parameter)) other_extents.insert(parameter.shape()[axis]);
    }
  }
  Shape shape{0};
  std::unordered_set<Expr> bound;
  for (const Value& parameter : function.parameters) {
    if (!caches.contains(parameter)) continue;
    const Expr& length = parameter.shape()[kTokenAxis];
    if (!bound.insert(length).second) continue;
    if (shape.size() == 1 || other_extents.contains(length)) {
      shape.push_back(length);
    } else {
      builder.append({std::make_shared<const NameSize>(tir::Var::from(length), shape[1])});
    }
  }
  return shape;
}

/// What the node adds to its cache. The run fails unless that goes right after the tokens that are there.
Value new_tokens(Builder& builder, const Node& node) {
  if (!node.as<WriteTokens>()) return node.inputs[1];
  const Expr length = node.inputs[0].shape()[kTokenAxis];
  builder.set_origins(node.origins);
  return builder.define("new_tokens", {node.inputs[1], node.inputs[2]}, [=](Definition& definition) {
    definition.output(definition.compute("new_tokens", definition.input(0)->shape, [&](Indices at) {
      const Expr gap =
          definition.checked(length - definition.input(1)({at[0]}), 1,
                             "with a cache that grows in place, every sequence must be as long as the cache");
      // The gap is zero. It is used so that it is checked.
      at[0] = at[0] + gap;
      return definition.input(0)(at);
    }));
  })[0];
}

}  // namespace

std::optional<Function> with_cache_in_place(const Function& function, const std::string& name) {
  const Caches caches = find_caches(function);
  if (caches.empty()) return std::nullopt;

  Builder builder(name);
  const Shape lengths = bind_lengths(builder, function, caches);
  if (lengths.size() > runtime::kLargestRank) return std::nullopt;
  const Expr capacity = builder.size("cache.capacity");
  std::vector<Value> parameters = function.parameters;
  std::unordered_map<Value, Value> buffers;
  for (Value& parameter : parameters) {
    if (!caches.contains(parameter)) continue;
    TensorType type = parameter.type();
    std::vector<Slice::Range> used;
    for (const Expr& extent : type.shape) used.push_back({0, extent});
    const Expr length = std::exchange(type.shape[kTokenAxis], capacity);
    builder.require(length <= capacity, "a cache with room for {} tokens cannot hold {}", {capacity, length});
    // The old parameter is now a copy of the buffer's first tokens, and is dropped if nothing needs it.
    const Value buffer = buffers[parameter] = Value({.type = type, .name = parameter->name});
    builder.append(
        {std::make_shared<const Slice>(used), {buffer}, {parameter}, caches.at(parameter)->origins});
    parameter = buffer;
  }
  parameters.push_back(Value({.type = {DType::U8, lengths}, .name = "cache.length"}));

  for (Node node : function.nodes) {
    if (is_view_of_tokens(node) && buffers.contains(node.inputs[0])) {
      Shape shape = node.outputs[0].shape();
      shape[kTokenAxis] = capacity;
      builder.set_origins(node.origins);
      buffers[node.outputs[0]] = reshape(builder, Value(buffers.at(node.inputs[0])), shape);
    }
    for (const size_t input : {Attention::kPastKeys, Attention::kPastValues}) {
      if (node.as<Attention>() && node.as<Attention>()->cached_tokens && buffers.contains(node.inputs[input]))
        node.inputs[input] = buffers.at(node.inputs[input]);
    }
    builder.append(std::move(node));
  }
  std::unordered_map<Value, Value> pasts;
  for (const auto& [past, node] : caches) pasts[node->outputs[0]] = past;
  for (const Result& result : function.results) {
    if (const auto found = pasts.find(result.value); found != pasts.end()) {
      builder.result(found->second->name, new_tokens(builder, *caches.at(found->second)));
    } else {
      builder.result(result.name, result.value);
    }
  }
  Function cached = builder.finish();
  cached.parameters = std::move(parameters);
  return eliminate_dead_code(std::move(cached));
}

}  // namespace ingot::graph
