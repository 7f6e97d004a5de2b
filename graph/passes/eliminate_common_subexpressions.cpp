#include <algorithm>

#include "graph/ir/program.h"
#include "graph/ops/matmul.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

/// Exporters repeat small constants, so those go by their bytes. Other values go by identity.
std::string key_of(const Value& value) {
  constexpr size_t kSmallBytes = 256;
  if (!value->data || value->data->bytes() > kSmallBytes)
    return fmt::format("{};", static_cast<const void*>(value.get()));
  return to_string(value.type()) +
         std::string(static_cast<const char*>(value->data->data()), value->data->bytes());
}

/// Operators are compared by what they compute, so that none can forget an attribute that matters.
std::string meaning_of(const Node& node) {
  const tir::Function program = to_program("", define(node));
  std::string text = tir::to_string(program);
  for (const tir::Var& size : program.sizes) text += fmt::format(" {}", size->integer);
  const auto* product = node.as<MatMul>();
  return product != nullptr && product->may_round_left ? text + " rounded" : text;
}

}  // namespace

Function eliminate_common_subexpressions(const Function& function) {
  struct Alike {
    /// The first of its kind, whose meaning is not worked out until a second comes.
    std::optional<Node> first;
    std::unordered_map<std::string, Value> by_meaning;
  };
  std::unordered_map<std::string, Alike> seen;
  std::unordered_map<Value, Origins> inherited;
  Function result = Rewriter::run(function, [&](Rewriter&, const Node& node) {
    std::string key = node.op->name() + ";";
    for (const Value& input : node.inputs) key += key_of(input);
    const auto [alike, is_new] = seen.try_emplace(std::move(key), Alike{node});
    if (is_new) return Value();
    if (const auto first = std::exchange(alike->second.first, std::nullopt)) {
      alike->second.by_meaning[meaning_of(*first)] = first->outputs[0];
    }
    const auto [same, is_different] = alike->second.by_meaning.try_emplace(meaning_of(node), node.outputs[0]);
    if (is_different) return Value();
    std::ranges::copy(node.origins, std::back_inserter(inherited[same->second]));
    return same->second;
  });
  for (Node& node : result.nodes) {
    if (node.outputs.size() == 1 && inherited.contains(node.outputs[0]))
      merge(node.origins, inherited.at(node.outputs[0]));
  }
  return result;
}

}  // namespace ingot::graph
