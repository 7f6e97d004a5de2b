#include "graph/ir/evaluate.h"

#include <algorithm>
#include <utility>

#include "graph/ir/program.h"
#include "runtime/core/shape.h"
#include "tir/arith/analyzer.h"
#include "tir/interpreter/interpreter.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

using tir::Op;

/// About a millisecond in the interpreter, and much less than compiling a kernel takes.
constexpr Cost kMostToInterpret{.bytes = 1 << 20, .steps = 1 << 13};
/// Enough for the shapes and pads of any rank.
constexpr int64_t kMostSymbolicElements = 64;
/// A kernel computes a longer one, so that formulas do not grow with a chain of nodes.
constexpr size_t kLongestFormula = 512;

/// A remainder of a product with a factor this large is a hash, which is meant to wrap, and no shape.
constexpr int64_t kLeastHashFactor = 1 << 16;

/// At most. A loop whose extent comes from data may be as good as endless.
double steps_of(const tir::Stmt& statement, tir::Analyzer& analyzer) {
  double times = 1;
  if (const auto* loop = statement.as<tir::For>()) {
    times = std::max(static_cast<double>(analyzer.bounds(loop->extent).max), 0.0);
    analyzer.bind(loop->var, loop->extent);
  }
  double steps = 0;
  tir::for_each_child(statement, [&](const tir::Stmt& child) { steps += steps_of(child, analyzer); });
  return std::max(steps, 1.0) * times;
}

/// The points of a small static box, in row-major order.
std::optional<std::vector<Indices>> points_of(const Shape& shape) {
  const Expr count = tir::simplify(tir::product(shape));
  if (!static_shape(shape) || !count.is_integer() || count.integer() > kMostSymbolicElements)
    return std::nullopt;
  std::vector<Indices> points;
  for (int64_t i = 0; i < count.integer(); ++i)
    points.push_back(tir::simplify(tir::unflatten_index(i, shape)));
  return points;
}

bool is_symbolic_dtype(DType dtype) {
  return dtype == DType::I64 || dtype == DType::I32 || dtype == DType::Bool;
}

bool has_hash_factor(const Expr& formula) {
  bool is_found = false;
  tir::visit(formula, [&](const Expr& part) {
    if (!part.is(Op::Mul)) return;
    for (const Expr& factor : part.operands())
      is_found |= factor.is_integer() &&
                  (factor.integer() >= kLeastHashFactor || factor.integer() <= -kLeastHashFactor);
  });
  return is_found;
}

/// Nothing unless they are few and known.
std::optional<std::vector<SizeFormula>> formulas_of(const Value& value) {
  if (value->unwrapped_elements) return value->unwrapped_elements;
  if (value->data ? value->data->size() > kMostSymbolicElements : !value->elements) return std::nullopt;
  const auto elements = known_elements(value);
  std::vector<SizeFormula> formulas;
  for (const Expr& element : *elements) formulas.push_back({element});
  return formulas;
}

/// Evaluates with every integer as an i64, and notes where an i32 might have wrapped.
class SymbolicEvaluator {
 public:
  /// Thrown at anything that the VM cannot compute.
  struct Unknown {};

  std::unordered_map<Buffer, std::vector<SizeFormula>> contents;

  void run(const Stage& stage) {
    if (!stage.output || stage.condition || !points_of(stage.output->shape)) throw Unknown();
    Shape domain;
    Shape reduced;
    for (const tir::Axis& axis : stage.axes)
      (axis.kind == tir::AxisKind::Spatial ? domain : reduced).push_back(axis.extent);
    const auto points = points_of(domain);
    const auto terms = points_of(reduced);
    if (!points || !terms || terms->empty()) throw Unknown();
    Stage placing = stage;
    placing.value = tir::flatten_index(stage.indices, stage.output->shape);
    std::vector<SizeFormula> elements(points->size());
    for (const Indices& point : *points) {
      const Expr position = evaluate(value_at(placing, point));
      if (!position.is_integer()) throw Unknown();
      Expr element;
      for (const Indices& term : *terms) {
        Indices at = point;
        at.insert(at.end(), term.begin(), term.end());
        const Expr value = evaluate(value_at(stage, at));
        element = element ? held_in(stage.output->dtype, combine(*stage.reducer, element, value)) : value;
        if (size_of(element) > kLongestFormula) throw Unknown();
      }
      elements.at(position.integer()) = {element, std::exchange(narrow_steps_, {})};
    }
    contents[stage.output] = std::move(elements);
  }

 private:
  void note(const Expr& step) {
    if (std::ranges::count(narrow_steps_, step) == 0) narrow_steps_.push_back(step);
    if (narrow_steps_.size() > kMostSymbolicElements) throw Unknown();
  }

  /// Simplifies the result of a step that may be out of its type's range.
  Expr held_in(DType dtype, const Expr& step) {
    Expr result = tir::simplify(step);
    if (dtype != DType::I32) return result;
    const Expr fits = tir::simplify((result >= INT32_MIN) & (result <= INT32_MAX));
    if (fits.is_integer(1)) return result;
    if (fits.is_integer(0)) throw Unknown();
    note(result);
    return result;
  }

  Expr evaluate(const Expr& expr) {
    if (!is_symbolic_dtype(expr.dtype())) throw Unknown();
    if (expr.is_integer()) return expr.dtype() == DType::Bool ? expr : Expr(expr.integer());
    if (expr.is(Op::Select) || expr.is(Op::IfElse)) {
      const Expr condition = evaluate(expr.operand(0));
      if (condition.is_integer()) return evaluate(expr.operand(condition.integer() != 0 ? 1 : 2));
      return tir::simplify(tir::select(condition, evaluate(expr.operand(1)), evaluate(expr.operand(2))));
    }
    if (expr.is(Op::Cast)) {
      return held_in(expr.dtype(), tir::cast(expr.dtype() == DType::Bool ? DType::Bool : DType::I64,
                                             evaluate(expr.operand(0))));
    }
    const Expr node = tir::map_operands(expr, [&](const Expr& operand) { return evaluate(operand); });
    if (node.is(Op::Load)) {
      const Expr position = tir::simplify(tir::flatten_index(node.operands(), node.buffer()->shape));
      const std::vector<SizeFormula>& elements = contents.at(node.buffer());
      if (!position.is_integer() || static_cast<size_t>(position.integer()) >= elements.size())
        throw Unknown();
      for (const Expr& step : elements[position.integer()].narrow_steps) note(step);
      return elements[position.integer()].value;
    }
    const bool is_remainder = node.is(Op::Rem) || node.is(Op::FloorMod) || node.is(Op::And);
    if (is_remainder && std::ranges::any_of(narrow_steps_, has_hash_factor)) throw Unknown();
    Expr result = node.is(Op::Min) || node.is(Op::Max) ? tir::simplify(node) : held_in(expr.dtype(), node);
    const bool is_computable = node.is(Op::Variable) || (node.op() >= Op::Add && node.op() <= Op::Not);
    if (!is_computable && !result.is_integer()) throw Unknown();
    return result;
  }

  /// Of the element that is being evaluated.
  std::vector<Expr> narrow_steps_;
};

}  // namespace

Cost cost_of(const tir::Function& program, size_t input_count) {
  tir::Analyzer analyzer;
  Cost cost{.steps = steps_of(program.body, analyzer)};
  const auto add = [&](const Buffer& buffer) {
    cost.bytes += static_cast<double>(runtime::byte_size(buffer->dtype, *static_shape(buffer->shape)));
  };
  std::ranges::for_each(std::span(program.parameters).subspan(input_count), add);
  std::ranges::for_each(program.temporaries, add);
  return cost;
}

std::optional<std::vector<Tensor>> evaluate_constants(const tir::Function& program,
                                                      const std::vector<Value>& inputs) {
  const Cost cost = cost_of(program, inputs.size());
  if (cost.steps > kMostToInterpret.steps || cost.bytes > kMostToInterpret.bytes) return std::nullopt;
  std::vector<Tensor> arguments;
  for (const Value& input : inputs) {
    if (!input->data) return std::nullopt;
    arguments.push_back(*input->data);
  }
  for (size_t i = inputs.size(); i < program.parameters.size(); ++i) {
    arguments.push_back(
        Tensor::zeros(program.parameters[i]->dtype, *static_shape(program.parameters[i]->shape)));
  }
  if (tir::interpret(program, arguments) != 0) return std::nullopt;
  return std::vector(arguments.begin() + static_cast<ptrdiff_t>(inputs.size()), arguments.end());
}

std::optional<std::vector<SizeFormula>> evaluate_symbolically(const Definition& definition,
                                                              const std::vector<Value>& inputs) {
  if (definition.outputs().size() != 1 || !is_symbolic_dtype(definition.outputs()[0]->dtype))
    return std::nullopt;
  SymbolicEvaluator evaluator;
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto formulas = formulas_of(inputs[i]);
    if (!formulas) return std::nullopt;
    evaluator.contents[definition.input(i)] = std::move(*formulas);
  }
  try {
    for (const Stage& stage : definition.stages()) evaluator.run(stage);
    return evaluator.contents.at(definition.outputs()[0]);
  } catch (const SymbolicEvaluator::Unknown&) {
    return std::nullopt;
  }
}

}  // namespace ingot::graph
