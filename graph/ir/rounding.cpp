#include "graph/ir/rounding.h"

#include <algorithm>

#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

using tir::Op;
using tir::Stmt;

Buffer retyped(const Buffer& buffer, DType dtype) {
  if (buffer->dtype == dtype) return buffer;
  tir::BufferInfo info = *buffer;
  info.dtype = dtype;
  return Buffer(std::move(info));
}

/// Rewrites stages one after another. An expression stays a short float only where that is exact.
class Unrounder {
 public:
  /// What takes the place of each buffer that the stages so far have touched.
  std::unordered_map<Buffer, Buffer> buffers;

  Stage unround(Stage stage) {
    if (stage.procedure) {
      stage.procedure = unround(stage.procedure);
      return stage;
    }
    stage.value = unround(stage.value);
    if (stage.reducer) stage.value = widen(stage.value);
    if (stage.keeps_dtype) stage.value = tir::cast(stage.output->dtype, stage.value);
    if (stage.condition) stage.condition = unround(stage.condition);
    for (Expr& index : stage.indices) index = unround(index);
    const Buffer output = retyped(stage.output, stage.value.dtype());
    stage.output = buffers[stage.output] = output;
    return stage;
  }

 private:
  /// Loop-level code may store to a buffer anywhere, so its own are all f32.
  const Buffer& replacement_of(const Buffer& buffer) {
    Buffer& replacement = buffers[buffer];
    if (!replacement) replacement = retyped(buffer, accumulator_of(buffer->dtype));
    return replacement;
  }

  Stmt unround(const Stmt& statement) {
    if (const auto* let = statement.as<tir::Let>()) {
      const Expr value = unround(let->value);
      const tir::Var variable(let->var.name(), value.type());
      unrounded_[let->var] = variable;
      return tir::Let{variable, value, unround(let->body)};
    }
    const Stmt result = tir::map_children(
        statement, [&](const Stmt& child) { return unround(child); },
        [&](const Expr& expr) { return unround(expr); });
    if (const auto* allocate = result.as<tir::Allocate>())
      return tir::Allocate{replacement_of(allocate->buffer), allocate->body};
    if (const auto* store = result.as<tir::Store>())
      return tir::Store{replacement_of(store->buffer), store->indices, widen(store->value), store->mask};
    return result;
  }

  Expr unround(const Expr& expr) {
    if (const auto found = unrounded_.find(expr); found != unrounded_.end()) return found->second;
    if (expr.operands().empty() && !expr.is(Op::Load)) return expr;
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(unround(operand));
    return unrounded_[expr] = with_unrounded(expr, std::move(operands));
  }

  Expr with_unrounded(const Expr& expr, std::vector<Expr> operands) {
    if (expr.is(Op::Load)) return replacement_of(expr.buffer())(std::move(operands));
    if (expr.is(Op::Cast)) return tir::cast(accumulator_of(expr.dtype()), operands[0]);
    if (expr.is(Op::Reinterpret))
      return tir::reinterpret(expr.dtype(), tir::cast(expr.operand(0).dtype(), operands[0]));
    const bool only_chooses =
        (expr.is(Op::Select) || expr.is(Op::IfElse)) && operands[1].dtype() == operands[2].dtype();
    if (!only_chooses) std::ranges::transform(operands, operands.begin(), widen);
    return expr.is(Op::CheckedIndex) ? tir::with_operands(expr, std::move(operands))
                                     : tir::apply(expr.op(), std::move(operands));
  }

  std::unordered_map<Expr, Expr> unrounded_;
};

void unround(Definition& definition, std::unordered_map<Buffer, Buffer> inputs) {
  Unrounder unrounder;
  unrounder.buffers = std::move(inputs);
  std::vector<Stage> stages;
  for (const Stage& stage : definition.stages()) stages.push_back(unrounder.unround(stage));
  definition.replace(unrounder.buffers, std::move(stages));
}

/// Follows elements back through the nodes that gave them.
class PickTracer {
 public:
  PickTracer(const Builder& builder, DType dtype) : builder_(builder), dtype_(dtype) {}

  bool is_picked(const Value& value) {
    if (value.dtype() == dtype_) return true;
    if (value->data) return value->data->size() == 1 && fits(value->data->number_at(0));
    const Node* node = builder_.producer(value);
    if (node == nullptr || node->op->is_instruction() || node->outputs.size() != 1 || nodes_left_-- <= 0)
      return false;
    const Definition definition = define(*node);
    return is_picked(definition.outputs()[0], *node, definition);
  }

 private:
  bool fits(double number) const { return tir::constant(dtype_, number)->number == number; }

  bool is_picked(const Buffer& buffer, const Node& node, const Definition& definition) {
    const auto input = std::ranges::find(definition.inputs(), buffer);
    if (input != definition.inputs().end())
      return is_picked(node.inputs[input - definition.inputs().begin()]);
    const auto stage = std::ranges::find(definition.stages(), buffer, &Stage::output);
    if (stage == definition.stages().end()) return false;
    const bool picks = !stage->reducer || stage->reducer == Reducer::Min || stage->reducer == Reducer::Max;
    return picks && is_picked(stage->value, node, definition);
  }

  bool is_picked(const Expr& expr, const Node& node, const Definition& definition) {
    const auto all_from = [&](size_t first) {
      return std::ranges::all_of(std::span(expr.operands()).subspan(first),
                                 [&](const Expr& operand) { return is_picked(operand, node, definition); });
    };
    switch (expr.op()) {
      case Op::Float: return fits(expr->number);
      case Op::Load: return is_picked(expr.buffer(), node, definition);
      case Op::Select:
      case Op::IfElse: return all_from(1);
      case Op::Min:
      case Op::Max: return all_from(0);
      case Op::Cast:
        return runtime::size_of(expr.dtype()) >= sizeof(float) && runtime::is_float(expr.dtype()) &&
               all_from(0);
      default: return false;
    }
  }

  const Builder& builder_;
  DType dtype_;
  int nodes_left_ = 16;
};

}  // namespace

bool is_picked_from(const Builder& builder, const Value& value, DType dtype) {
  return PickTracer(builder, dtype).is_picked(value);
}

Expr round_to(DType dtype, const Expr& value) {
  const Expr result = tir::cast(dtype, value);
  return is_short_float(dtype) ? tir::reinterpret(dtype, tir::reinterpret(DType::U16, result)) : result;
}

void define_unrounded(const Operator& op, const std::vector<DType>& stated, Definition& definition) {
  std::unordered_map<Buffer, Buffer> to_stated;
  std::unordered_map<Buffer, Buffer> to_held;
  for (size_t i = 0; i < stated.size(); ++i) {
    const Buffer& held = definition.input(i);
    to_held[to_stated.try_emplace(held, retyped(held, stated[i])).first->second] = held;
  }
  definition.replace(to_stated, {});
  op.define(definition);
  unround(definition, std::move(to_held));
}

bool rounds_an_output(const Definition& definition) {
  if (std::ranges::none_of(definition.outputs(),
                           [](const Buffer& output) { return is_short_float(output->dtype); }))
    return false;
  std::unordered_map<Buffer, Buffer> inputs;
  for (const Buffer& input : definition.inputs()) inputs[input] = input;
  Definition unrounded = definition;
  unround(unrounded, std::move(inputs));
  return unrounded.outputs() != definition.outputs();
}

}  // namespace ingot::graph
