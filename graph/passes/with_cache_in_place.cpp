#include <algorithm>
#include <utility>

#include "graph/ir/control_flow.h"
#include "graph/ops/attention.h"
#include "graph/ops/cache.h"
#include "graph/ops/movement.h"
#include "graph/passes/find_caches.h"
#include "graph/passes/passes.h"
#include "runtime/core/shape.h"

namespace ingot::graph {
namespace {

/// By each past that grows, the parameter with room to spare that takes its place.
using Buffers = std::unordered_map<Value, Value>;

/// The shape of the parameter that gives the caches' length. An exporter may call that by another name in
/// each cache. A name that other extents have too goes into the shape, so that each run checks that they
/// agree.
Shape bind_lengths(Builder& builder, const Function& function, const Buffers& buffers) {
  std::unordered_set<Expr> other_extents;
  for (const Value& parameter : function.parameters) {
    for (size_t axis = 0; axis < parameter.rank(); ++axis) {
      if (axis != kTokenAxis || !buffers.contains(parameter)) other_extents.insert(parameter.shape()[axis]);
    }
  }
  Shape shape{0};
  std::unordered_set<Expr> bound;
  for (const Value& parameter : function.parameters) {
    if (!buffers.contains(parameter)) continue;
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

/// Appends nodes that read the buffers, and returns the parameters with those in place of the pasts.
std::vector<Value> read_in_place(Builder& builder, std::vector<Value> parameters, std::span<const Node> nodes,
                                 Buffers buffers) {
  for (Value& parameter : parameters) {
    if (!buffers.contains(parameter)) continue;
    std::vector<Slice::Range> used;
    for (const Expr& extent : parameter.shape()) used.push_back({0, extent});
    // The old parameter is now a copy of the buffer's first tokens, and is dropped if nothing needs it.
    const auto reader = std::ranges::find_if(
        nodes, [&](const Node& node) { return std::ranges::count(node.inputs, parameter) != 0; });
    builder.append({std::make_shared<const Slice>(used),
                    {buffers.at(parameter)},
                    {parameter},
                    reader == nodes.end() ? Origins() : reader->origins});
    parameter = buffers.at(parameter);
  }
  for (Node node : nodes) {
    if (is_view_of_tokens(node) && buffers.contains(node.inputs[0])) {
      const Value buffer = buffers.at(node.inputs[0]);
      Shape shape = node.outputs[0].shape();
      shape[kTokenAxis] = buffer.shape()[kTokenAxis];
      builder.set_origins(node.origins);
      buffers[node.outputs[0]] = reshape(builder, buffer, shape);
    }
    for (const size_t input : {Attention::kPastKeys, Attention::kPastValues}) {
      if (node.as<Attention>() && node.as<Attention>()->cached_tokens && buffers.contains(node.inputs[input]))
        node.inputs[input] = buffers.at(node.inputs[input]);
    }
    builder.append(std::move(node));
  }
  return parameters;
}

/// The i64 positions that each sequence's new tokens go to, if all caches have the same.
Value shared_positions(const Caches& caches) {
  const Node& first = *caches.begin()->second.extension;
  const auto is_like_first = [&](const auto& each) {
    const Node& node = *each.second.extension;
    return node.as<WriteTokens>() && node.inputs[2] == first.inputs[2];
  };
  return std::ranges::all_of(caches, is_like_first) ? first.inputs[2] : Value();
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
                             "with this model's cache in place, every sequence must be as long as the cache");
      // The gap is zero. It is used so that it is checked.
      at[0] = at[0] + gap;
      return definition.input(0)(at);
    }));
  })[0];
}

/// The caches among a Branch's outputs, by the position of the output.
using BranchCaches = std::map<size_t, Cache>;

/// One side of a merged export. Where it has a cache as a result, it gives only the tokens that it adds.
Function side_in_place(const Function& body, const Node& node, const BranchCaches& caches,
                       const Buffers& outer) {
  Buffers buffers;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (outer.contains(node.inputs[i])) buffers[body.parameters[i]] = outer.at(node.inputs[i]);
  }
  Builder builder(body.name);
  std::vector<Value> parameters = read_in_place(builder, body.parameters, body.nodes, buffers);
  const Caches growing = find_caches(body);
  std::vector<Result> results = body.results;
  for (const auto& [output, cache] : caches) {
    const auto stands_for_past = [&](const Value& value) {
      const size_t position = std::ranges::find(body.parameters, value) - body.parameters.begin();
      return position < node.inputs.size() && node.inputs[position] == cache.past;
    };
    Value& value = results[output].value;
    builder.set_origins(node.origins);
    if (stands_for_past(value) && !cache.extension) {
      value = constant(Tensor::zeros(value.dtype(), std::vector<int64_t>(kCacheRank, 0)));
    } else if (cache.extension && growing.contains(output) && stands_for_past(growing.at(output).past)) {
      value = new_tokens(builder, *growing.at(output).extension);
    } else if (cache.extension) {
      const Expr& length = cache.past.shape()[kTokenAxis];
      builder.require(tir::equal(length, 0), "this side starts a new cache, but the cache has {} tokens",
                      {length});
    }
  }
  return eliminate_dead_code({body.name, std::move(parameters), builder.finish().nodes, std::move(results)});
}

/// Appends the Branch of a merged export, and returns its outputs.
std::vector<Value> branch_in_place(Builder& builder, Node node, const BranchCaches& caches,
                                   const Buffers& buffers) {
  const auto branch = std::make_shared<Branch>(*node.as<Branch>());
  for (size_t side = 0; side < branch->bodies.size(); ++side)
    branch->bodies[side] = side_in_place(node.as<Branch>()->bodies[side], node, caches, buffers);
  for (Value& input : node.inputs) {
    if (buffers.contains(input)) input = buffers.at(input);
  }
  branch->sizes.clear();
  for (size_t output = 0; output < node.outputs.size(); ++output) {
    TensorType type = node.outputs[output].type();
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      const auto is_kept = [&](const Function& body) {
        return body.results[output].value.shape()[axis] == type.shape[axis];
      };
      if (!std::ranges::all_of(branch->bodies, is_kept))
        type.shape[axis] = branch->sizes.emplace_back(tir::Var::size("size"));
    }
    node.outputs[output] = Value({.type = type});
  }
  node.op = branch;
  builder.append(node);
  return node.outputs;
}

}  // namespace

std::optional<Function> with_cache_in_place(const Function& function, const std::string& name) {
  Caches caches = find_caches(function);
  const bool is_merged = caches.empty();
  if (is_merged) caches = find_merged_caches(function);
  if (caches.empty()) return std::nullopt;

  Builder builder(name);
  const Expr capacity = builder.size("cache.capacity");
  Buffers buffers;
  for (const auto& [result, cache] : caches) {
    TensorType type = cache.past.type();
    type.shape[kTokenAxis] = capacity;
    if (cache.extension) buffers[cache.past] = Value({.type = type, .name = cache.past->name});
  }
  const Shape lengths = bind_lengths(builder, function, buffers);
  if (lengths.size() > runtime::kLargestRank) return std::nullopt;
  for (const Expr& length : std::span(lengths).subspan(1))
    builder.require(length <= capacity, "a cache with room for {} tokens cannot hold {}", {capacity, length});
  std::vector<Value> parameters =
      read_in_place(builder, function.parameters,
                    std::span(function.nodes).first(function.nodes.size() - (is_merged ? 1 : 0)), buffers);
  parameters.push_back(Value({.type = {DType::U8, lengths}, .name = "cache.length"}));

  std::vector<Result> results = function.results;
  if (is_merged) {
    const Node& node = function.nodes.back();
    const auto output_of = [&](const Result& result) -> size_t {
      return std::ranges::find(node.outputs, result.value) - node.outputs.begin();
    };
    BranchCaches by_output;
    for (const auto& [result, cache] : caches) by_output[output_of(results[result])] = cache;
    const std::vector<Value> outputs = branch_in_place(builder, node, by_output, buffers);
    for (Result& result : results) {
      if (output_of(result) < outputs.size()) result.value = outputs[output_of(result)];
    }
  } else if (const Value positions = shared_positions(caches)) {
    for (const auto& [result, cache] : caches) results[result].value = cache.extension->inputs[1];
    results.push_back({"cache.positions", positions});
  } else {
    for (const auto& [result, cache] : caches) results[result].value = new_tokens(builder, *cache.extension);
  }
  for (const auto& [result, cache] : caches) results[result].name = cache.past->name;
  return eliminate_dead_code({name, std::move(parameters), builder.finish().nodes, std::move(results)});
}

}  // namespace ingot::graph
