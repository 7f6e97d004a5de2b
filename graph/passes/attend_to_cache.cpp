#include "graph/passes/attend_to_cache.h"

#include "graph/ir/program.h"
#include "graph/ops/cache.h"
#include "graph/ops/movement.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// Keys or values, as `scale` times the Concat of a cache and new tokens.
struct Source {
  Node concat;
  double scale = 1;
  /// Those of the nodes on the way.
  Origins origins;
};

/// Follows one element of a value back through the nodes that only move, widen or scale it. Exporters repeat
/// heads in many ways, but the element's indices come out the same.
std::optional<Source> follow(const Builder& builder, Value value, Indices& at,
                             const tir::Analyzer& analyzer) {
  constexpr int kMostSteps = 12;
  Source source;
  for (int step = 0; step < kMostSteps; ++step) {
    const Node* node = builder.producer(value);
    if (node == nullptr || node->op->is_instruction()) break;
    merge(source.origins, node->origins);
    if (extends_cache(*node)) {
      source.concat = *node;
      return source;
    }
    if (const std::optional<WithConstant> product =
            is(*node, tir::Op::Mul) ? split_constant(*node) : std::nullopt) {
      if (!scalar_value(product->constant) || product->variable.shape() != value.shape()) break;
      source.scale *= *scalar_value(product->constant);
      value = product->variable;
      continue;
    }
    if (node->inputs.size() != 1) break;
    const Definition definition = define(*node);
    if (definition.stages().size() != 1 || !is_map(definition.stages()[0])) break;
    Expr element = value_at(definition.stages()[0], at);
    if (element.is(tir::Op::Cast) && element == widen(element.operand(0))) element = element.operand(0);
    if (!element.is(tir::Op::Load)) break;
    at = analyzer.simplify(element.operands());
    value = node->inputs[0];
  }
  return std::nullopt;
}

/// `order` takes the indices of a cache, with a head for each of the queries', to those of the operand.
std::optional<Source> find_source(const Builder& builder, const Value& operand, const Permutation& order) {
  const Shape shape = permute(operand.shape(), order);
  tir::Analyzer analyzer;
  Indices wanted;
  for (const Expr& extent : shape) {
    const tir::Var index(fmt::format("i{}", wanted.size()));
    analyzer.bind(index, extent);
    wanted.push_back(index);
  }
  Indices found = permute(wanted, order);
  std::optional<Source> source = follow(builder, operand, found, analyzer);
  if (!source) return std::nullopt;

  const Shape& cache = source->concat.outputs[0].shape();
  const Expr& heads = cache[1];
  if (!heads.is_integer() || heads.integer() == 0 || shape[1].integer() % heads.integer() != 0)
    return std::nullopt;
  wanted[1] = tir::floor_div(wanted[1], shape[1].integer() / heads.integer());
  for (size_t axis = 0; axis < kCacheRank; ++axis) {
    if ((axis != 1 && cache[axis] != shape[axis]) || !analyzer.can_prove_equal(found[axis], wanted[axis]))
      return std::nullopt;
  }
  return source;
}

/// The operator reads only as many tokens as it is told to, so it has no need of a Slice that says the same.
Value whole_cache(const Builder& builder, const Value& past) {
  const Node* node = builder.producer(past);
  if (node == nullptr || !node->as<Slice>()) return past;
  for (size_t axis = 0; axis < kCacheRank; ++axis) {
    const Slice::Range& range = node->as<Slice>()->ranges[axis];
    const bool is_whole = axis == kTokenAxis || range.extent == node->inputs[0].shape()[axis];
    if (!is_whole || !range.start.is_integer(0) || !range.step.is_integer(1)) return past;
  }
  return node->inputs[0];
}

}  // namespace

void attend_to_cache(Builder& builder, Attention& op, std::vector<Value>& inputs) {
  const Shape& query = inputs[Attention::kQuery].shape();
  if (query.size() != kCacheRank || !query[1].is_integer() || query[1].is_integer(0)) return;
  const std::optional<Source> keys = find_source(builder, inputs[Attention::kKeys], {0, 1, 3, 2});
  const std::optional<Source> values = find_source(builder, inputs[Attention::kValues], {0, 1, 2, 3});
  if (!keys || !values || values->scale != 1) return;
  const Value& past_keys = keys->concat.inputs[0];
  const Value& past_values = values->concat.inputs[0];
  if (past_keys.shape()[kTokenAxis] != past_values.shape()[kTokenAxis]) return;

  op.cached_tokens = past_keys.shape()[kTokenAxis];
  op.key_scale = keys->scale;
  inputs = {inputs[Attention::kQuery], keys->concat.inputs[1], values->concat.inputs[1],
            whole_cache(builder, past_keys), whole_cache(builder, past_values)};
  builder.add_origins(keys->origins);
  builder.add_origins(values->origins);
}

}  // namespace ingot::graph
