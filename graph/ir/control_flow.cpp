#include "graph/ir/control_flow.h"

#include <algorithm>

#include "graph/ir/host_call.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

const Node* producer_around(const Builder& builder, const Value& value) {
  for (const Builder* scope = &builder; scope != nullptr; scope = scope->outer()) {
    if (const Node* node = scope->producer(value)) return node;
  }
  return nullptr;
}

/// Makes a body stand alone. What it takes from outside is added to `captured`, unless that is a constant or
/// a shape: those it computes again, so that they fold within it.
void close(Function& body, const Builder& outer, std::vector<Value>& captured) {
  std::unordered_set<Value> known(body.parameters.begin(), body.parameters.end());
  known.insert(captured.begin(), captured.end());
  std::vector<Value> wanted;
  for (const Node& node : body.nodes) {
    known.insert(node.outputs.begin(), node.outputs.end());
    wanted.insert(wanted.end(), node.inputs.begin(), node.inputs.end());
  }
  for (const Result& result : body.results) wanted.push_back(result.value);

  std::vector<Node> copied;
  const auto is_known = [&](const Value& value) { return value->data || known.contains(value); };
  while (!wanted.empty()) {
    const Value value = wanted.back();
    const Node* node = value->is_constant || value->elements ? producer_around(outer, value) : nullptr;
    if (is_known(value)) {
      wanted.pop_back();
    } else if (node == nullptr) {
      known.insert(captured.emplace_back(value));
    } else if (std::ranges::all_of(node->inputs, is_known)) {
      known.insert(node->outputs.begin(), node->outputs.end());
      copied.push_back(*node);
    } else {
      wanted.insert(wanted.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  body.nodes.insert(body.nodes.begin(), copied.begin(), copied.end());
}

Function finish(Builder& builder, const std::vector<Value>& results) {
  for (size_t i = 0; i < results.size(); ++i) builder.result(fmt::format("result{}", i), results[i]);
  return builder.finish();
}

std::vector<Value> add_node(Builder& builder, std::shared_ptr<ControlFlow> op, std::vector<Value> inputs,
                            const std::vector<TensorType>& types) {
  std::vector<Value> captured;
  for (Function& body : op->bodies) close(body, builder, captured);
  for (Function& body : op->bodies)
    body.parameters.insert(body.parameters.end(), captured.begin(), captured.end());
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  std::vector<Value> outputs;
  for (const TensorType& type : types) outputs.emplace_back(ValueInfo{.type = type});
  builder.append({std::move(op), std::move(inputs), outputs, builder.origins()});
  return outputs;
}

Expr new_size(ControlFlow& op) { return op.sizes.emplace_back(tir::Var::size("size")); }

/// Widens `type` to cover `other`, with new sizes where they differ. An extent among `free` covers anything.
void cover(TensorType& type, const TensorType& other, ControlFlow& op, const char* where,
           const std::unordered_set<Expr>& free = {}) {
  if (type.dtype != other.dtype || type.shape.size() != other.shape.size()) {
    throw Error(
        "a value is {} in one {} and {} in another, but its dtype and rank must be known at compile time",
        to_string(type), where, to_string(other));
  }
  for (size_t i = 0; i < type.shape.size(); ++i) {
    if (type.shape[i] != other.shape[i] && !free.contains(type.shape[i])) type.shape[i] = new_size(op);
  }
}

/// The variables that can differ from one iteration to the next.
std::unordered_set<Expr> bound_within(const Loop& loop) {
  std::unordered_set<Expr> bound(loop.sizes.begin(), loop.sizes.end());
  bound.insert(loop.index);
  for (const Node& node : loop.bodies[0].nodes) {
    for (const tir::Var& variable : variables_bound_by(node)) bound.insert(variable);
  }
  return bound;
}

/// Builds the body for carried values of these types. False if it widened them, and must be built again.
bool try_body(Builder& outer, Loop& loop, std::vector<TensorType>& types, const LoopBody& body) {
  Builder builder("body", &outer);
  builder.declare(loop.index);
  for (const tir::Var& size : loop.sizes) builder.declare(size);
  std::vector<Value> carried;
  for (const TensorType& type : types) carried.emplace_back(ValueInfo{.type = type});
  Iteration iteration = body(builder, loop.index, carried);
  INGOT_ASSERT(iteration.carried.size() == types.size(),
               "a loop's body changed the number of carried values");
  const std::unordered_set<Expr> free(loop.sizes.begin(), loop.sizes.end());
  for (size_t i = 0; i < types.size(); ++i)
    cover(types[i], iteration.carried[i].type(), loop, "iteration", free);
  iteration.carried.insert(iteration.carried.end(), iteration.stacked.begin(), iteration.stacked.end());
  loop.continues = tir::simplify(iteration.continues);
  loop.bodies = {finish(builder, iteration.carried)};
  loop.bodies[0].parameters = carried;
  return loop.sizes.size() == free.size();
}

}  // namespace

std::string Branch::attributes() const { return tir::to_string(condition); }

std::string Loop::attributes() const {
  return fmt::format("{} < {}, while {}, carried={}", index.name(), tir::to_string(limit),
                     tir::to_string(continues), carried);
}

std::vector<tir::Var> variables_bound_by(const Node& node) {
  if (const auto* bind = node.as<BindSizes>()) return bind->variables;
  if (const auto* named = node.as<NameSize>()) return {named->size};
  if (const auto* draw = node.as<Draw>()) return {draw->variable};
  if (const auto* call = node.as<CallHost>()) return call->sizes;
  std::vector<tir::Var> variables;
  if (const auto* flow = node.as<ControlFlow>()) variables = flow->sizes;
  if (const auto* loop = node.as<Loop>()) variables.push_back(loop->index);
  return variables;
}

std::vector<Value> branch(Builder& builder, const Expr& condition, const BranchBody& then,
                          const BranchBody& otherwise) {
  Builder first("then", &builder);
  Builder second("else", &builder);
  const std::vector<Value> first_results = then(first);
  return branch(builder, condition, first, first_results, second, otherwise(second));
}

std::vector<Value> branch(Builder& builder, const Expr& condition, Builder& then,
                          const std::vector<Value>& then_results, Builder& otherwise,
                          const std::vector<Value>& otherwise_results) {
  const auto op = std::make_shared<Branch>();
  op->condition = tir::simplify(condition);
  op->bodies = {finish(then, then_results), finish(otherwise, otherwise_results)};
  const std::vector<Result>& first = op->bodies[0].results;
  const std::vector<Result>& second = op->bodies[1].results;
  if (first.size() != second.size()) throw Error("the branches give different numbers or kinds of results");
  std::vector<TensorType> types;
  for (size_t i = 0; i < first.size(); ++i)
    cover(types.emplace_back(first[i].value.type()), second[i].value.type(), *op, "branch");
  return add_node(builder, op, {}, types);
}

std::vector<Value> repeat(Builder& builder, const Expr& limit, const std::vector<Value>& initial,
                          const LoopBody& body) {
  const auto op = std::make_shared<Loop>();
  op->index = tir::Var::size("iteration");
  op->limit = tir::simplify(limit);
  op->carried = initial.size();
  std::vector<TensorType> types;
  for (const Value& value : initial) types.push_back(value.type());
  while (!try_body(builder, *op, types, body)) {
  }

  const Expr count = op->continues.is_integer(1) ? tir::simplify(tir::maximum(op->limit, 0)) : op->index;
  const std::vector<Result>& results = op->bodies[0].results;
  const std::unordered_set<Expr> bound = bound_within(*op);
  const auto varies = [&](const Expr& extent) {
    return std::ranges::any_of(tir::variables_of(extent),
                               [&](const Expr& part) { return bound.contains(part); });
  };
  for (size_t i = initial.size(); i < results.size(); ++i) {
    TensorType& type = types.emplace_back(TensorType{results[i].value.dtype(), {count}});
    for (const Expr& extent : results[i].value.shape())
      type.shape.push_back(varies(extent) ? new_size(*op) : extent);
  }
  return add_node(builder, op, initial, types);
}

Function transform_bodies(Function function, const std::function<Function(const Function&)>& pass) {
  for (Node& node : function.nodes) {
    const auto* original = node.as<ControlFlow>();
    if (original == nullptr) continue;
    const std::shared_ptr<ControlFlow> op = original->clone();
    for (Function& body : op->bodies) body = pass(body);
    node.op = op;
  }
  return function;
}

}  // namespace ingot::graph
