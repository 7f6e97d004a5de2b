#include "graph/passes/find_caches.h"

#include <algorithm>

#include "graph/ir/control_flow.h"
#include "graph/ops/cache.h"
#include "graph/ops/movement.h"

namespace ingot::graph {
namespace {

bool holds(const std::vector<Value>& values, const Value& value) {
  return std::ranges::count(values, value) != 0;
}

/// The position of the one result that is this value.
std::optional<size_t> only_result(const Function& function, const Value& value) {
  if (std::ranges::count(function.results, value, &Result::value) != 1) return std::nullopt;
  return std::ranges::find(function.results, value, &Result::value) - function.results.begin();
}

void add(Caches& caches, size_t result, const Cache& cache) {
  if (std::ranges::none_of(caches, [&](const auto& each) { return each.second.past == cache.past; }))
    caches.emplace(result, cache);
}

/// Optimum's later steps return an empty tensor in place of what they only read, so just its name links the
/// two.
Value past_by_name(const Function& function, const std::string& present) {
  constexpr std::string_view kPresent = "present";
  if (!present.starts_with(kPresent)) return {};
  const std::string name = "past_key_values" + present.substr(kPresent.size());
  const auto found =
      std::ranges::find(function.parameters, name, [](const Value& each) { return each->name; });
  return found == function.parameters.end() ? Value() : *found;
}

}  // namespace

bool is_view_of_tokens(const Node& node) {
  return node.as<Reshape>() && node.inputs[0].rank() == kCacheRank && node.outputs[0].rank() == kCacheRank &&
         node.inputs[0].shape()[kTokenAxis] == node.outputs[0].shape()[kTokenAxis];
}

Caches find_caches(const Function& function) {
  // A past whose other extents have names of their own is viewed in the shape of the new tokens.
  std::unordered_map<Value, Value> viewed;
  Caches caches;
  for (const Node& node : function.nodes) {
    if (is_view_of_tokens(node)) viewed[node.outputs[0]] = node.inputs[0];
    if (!extends_cache(node) && !node.as<WriteTokens>()) continue;
    const Value& past = viewed.contains(node.inputs[0]) ? viewed.at(node.inputs[0]) : node.inputs[0];
    const std::optional<size_t> result = only_result(function, node.outputs[0]);
    if (result && holds(function.parameters, past) && !past.shape()[kTokenAxis].is_integer())
      add(caches, *result, {past, &node});
  }
  return caches;
}

Caches find_merged_caches(const Function& function) {
  const Branch* branch = function.nodes.empty() ? nullptr : function.nodes.back().as<Branch>();
  if (branch == nullptr) return {};
  const Node& node = function.nodes.back();
  for (const Function& later_step : branch->bodies) {
    const Caches growing = find_caches(later_step);
    const auto outside = [&](const Value& value) {
      const size_t position = std::ranges::find(later_step.parameters, value) - later_step.parameters.begin();
      return position < node.inputs.size() && holds(function.parameters, node.inputs[position])
                 ? node.inputs[position]
                 : Value();
    };
    Caches caches;
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const std::optional<size_t> result = only_result(function, node.outputs[output]);
      if (!result || node.outputs[output].rank() != kCacheRank) continue;
      const Value& given = later_step.results[output].value;
      Cache cache{outside(given)};
      if (growing.contains(output)) {
        cache = {outside(growing.at(output).past), growing.at(output).extension};
      } else if (given->data && given->data->size() == 0) {
        cache = {past_by_name(function, function.results[*result].name)};
      }
      if (cache.past && cache.past.rank() == kCacheRank && cache.past.dtype() == given.dtype())
        add(caches, *result, cache);
    }
    if (std::ranges::any_of(caches, [](const auto& each) { return each.second.extension != nullptr; }))
      return caches;
  }
  return {};
}

}  // namespace ingot::graph
