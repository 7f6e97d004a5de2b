#include <algorithm>
#include <utility>

#include "graph/ops/cache.h"
#include "graph/ops/movement.h"
#include "graph/passes/decoders.h"
#include "graph/passes/passes.h"

namespace ingot::graph {
namespace {

/// By each parameter that is a cache, the node whose result is that cache with more tokens.
std::unordered_map<Value, const Node*> find_caches(const Function& function) {
  std::unordered_map<Value, const Node*> caches;
  for (const Node& node : function.nodes) {
    if (!extends_cache(node) && !node.as<WriteTokens>()) continue;
    const Value& past = node.inputs[0];
    if (std::ranges::count(function.parameters, past) == 1 && !past.shape()[kTokenAxis].is_integer() &&
        std::ranges::count(function.results, node.outputs[0], &Result::value) == 1) {
      caches.try_emplace(past, &node);
    }
  }
  return caches;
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
  const std::unordered_map<Value, const Node*> caches = find_caches(function);
  if (caches.empty()) return std::nullopt;

  Builder builder(name);
  const Expr capacity = builder.size("cache.capacity");
  std::vector<Value> parameters = function.parameters;
  std::unordered_map<Value, Value> buffers;
  Shape lengths{0};
  for (Value& parameter : parameters) {
    if (!caches.contains(parameter)) continue;
    TensorType type = parameter.type();
    std::vector<Slice::Range> used;
    for (const Expr& extent : type.shape) used.push_back({0, extent});
    const Expr length = std::exchange(type.shape[kTokenAxis], capacity);
    if (std::ranges::count(lengths, length) == 0) lengths.push_back(length);
    builder.require(length <= capacity, "a cache with room for {} tokens cannot hold {}", {capacity, length});
    // The old parameter is now a copy of the buffer's first tokens, and is dropped if nothing needs it.
    const Value buffer = buffers[parameter] = Value({.type = type, .name = parameter->name});
    builder.append(
        {std::make_shared<const Slice>(used), {buffer}, {parameter}, caches.at(parameter)->origins});
    parameter = buffer;
  }
  parameters.push_back(Value({.type = {DType::U8, lengths}, .name = "cache.length"}));

  for (Node node : function.nodes) {
    for (const size_t input : {CachedAttention::kPastKeys, CachedAttention::kPastValues}) {
      if (node.as<CachedAttention>() && buffers.contains(node.inputs[input]))
        node.inputs[input] = buffers.at(node.inputs[input]);
    }
    builder.append(std::move(node));
  }
  for (const Result& result : function.results) {
    const auto cache =
        std::ranges::find(caches, result.value, [](const auto& each) { return each.second->outputs[0]; });
    if (cache == caches.end()) {
      builder.result(result.name, result.value);
    } else {
      builder.result(cache->first->name, new_tokens(builder, *cache->second));
    }
  }
  Function cached = builder.finish();
  cached.parameters = std::move(parameters);
  return eliminate_dead_code(cached);
}

}  // namespace ingot::graph
