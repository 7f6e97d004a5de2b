#include "graph/ops/elementwise.h"

#include <algorithm>

#include "graph/ir/rounding.h"
#include "graph/ops/movement.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

/// Combines shapes extent by extent, aligned at their last dimensions.
Shape merge_shapes(const std::vector<Shape>& shapes,
                   const std::function<Expr(const Expr&, const Expr&)>& merge) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t i = 0; i < shape.size(); ++i) {
      Expr& extent = result[result.size() - shape.size() + i];
      extent = merge(extent, shape[i]);
    }
  }
  return result;
}

/// min(n, 512) is 1 just when n is, so one of the two can never be repeated to match the other.
Expr without_cap(const Expr& extent) {
  if (!extent.is(tir::Op::Min)) return extent;
  for (const size_t side : {0, 1}) {
    if (extent.operand(side).is_integer() && extent.operand(side).integer() > 1)
      return without_cap(extent.operand(1 - side));
  }
  return extent;
}

bool may_be_repeated(const Builder& builder, const Expr& extent, const Expr& result) {
  return without_cap(builder.simplify(extent)) != without_cap(builder.simplify(result)) &&
         !builder.simplify(tir::equal(extent, 1)).is_integer(0);
}

/// Whether `extent` is what broadcasting `other` with something gave.
bool covers(const Builder& builder, const Expr& extent, const Expr& other) {
  const Expr formula = builder.formula_of(extent);
  if (!formula || !formula.is(tir::Op::Select) || formula.operand(0) != tir::equal(formula.operand(2), 1))
    return false;
  return formula.operand(1) == other || formula.operand(2) == other;
}

Expr broadcast_extent(Builder& builder, const Expr& left, const Expr& right) {
  if (left == right || right.is_integer(1)) return left;
  if (left.is_integer(1) || covers(builder, right, left)) return right;
  if (covers(builder, left, right)) return left;
  const bool left_repeats = may_be_repeated(builder, left, right);
  const bool right_repeats = may_be_repeated(builder, right, left);
  builder.require(tir::equal(left, right) | (tir::equal(left, 1) & tir::boolean(left_repeats)) |
                      (tir::equal(right, 1) & tir::boolean(right_repeats)),
                  "the operands do not broadcast: one has extent {} where another has {}", {left, right});
  if (left_repeats && right_repeats) {
    const auto [first, second] =
        std::minmax(left, right, [](const Expr& a, const Expr& b) { return tir::compare(a, b) < 0; });
    return builder.name_size(tir::select(tir::equal(first, 1), second, first));
  }
  if (left_repeats || right_repeats) return left_repeats ? right : left;
  return tir::compare(left, right) < 0 ? left : right;
}

/// Repeats `input` along every dimension in which its extent is, or at run time turns out to be, one.
Value repeat(Builder& builder, const Value& input, const Shape& shape) {
  if (input.shape() == shape) return input;
  const size_t added = shape.size() - input.rank();
  std::vector<bool> repeats;
  for (size_t i = 0; i < input.rank(); ++i)
    repeats.push_back(input.shape()[i] != shape[added + i] &&
                      may_be_repeated(builder, input.shape()[i], shape[added + i]));
  if (added == 0 && std::ranges::count(repeats, true) == 0) return reshape(builder, input, shape);
  return builder.define("broadcast", {input}, [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    definition.output(definition.compute("broadcast", shape, [&](const Indices& at) {
      Indices from(at.begin() + static_cast<ptrdiff_t>(added), at.end());
      for (size_t i = 0; i < from.size(); ++i) {
        if (repeats[i])
          from[i] = from[i] * tir::simplify(tir::cast(DType::I64, tir::not_equal(source->shape[i], 1)));
      }
      return source(from);
    }));
  })[0];
}

}  // namespace

std::string Elementwise::attributes() const { return is(body.op()) ? "" : tir::to_string(body); }

bool Elementwise::is(tir::Op op) const {
  return body.is(op) && std::ranges::equal(body.operands(), arguments, std::equal_to<Expr>());
}

void Elementwise::define(Definition& definition) const {
  const std::vector<Buffer>& inputs = definition.inputs();
  std::vector<Shape> shapes;
  for (const Buffer& input : inputs) shapes.push_back(input->shape);
  definition.output(definition.compute(label, aligned_shape(shapes), [&](const Indices& at) {
    tir::Substitution elements;
    for (size_t i = 0; i < arguments.size(); ++i)
      elements[arguments[i]] = inputs[i](broadcast_indices(shapes[i], at));
    return tir::substitute(body, elements);
  }));
}

Value map(Builder& builder, std::string label, std::vector<Value> inputs, const ElementFunction& function) {
  std::vector<Shape> shapes;
  for (const Value& input : inputs) shapes.push_back(input.shape());
  const Shape shape = broadcast_shapes(builder, shapes);
  Elementwise op;
  op.label = std::move(label);
  for (Value& input : inputs) {
    input = resolve_broadcast(builder, input, shape);
    op.arguments.emplace_back(fmt::format("x{}", op.arguments.size()), input.dtype());
  }
  op.body = function({op.arguments.begin(), op.arguments.end()});
  return builder.emit(std::move(op), std::move(inputs));
}

Value apply(Builder& builder, tir::Op op, std::vector<Value> inputs) {
  return map(builder, std::string(tir::name_of(op)), std::move(inputs),
             [op](const std::vector<Expr>& elements) { return tir::apply(op, elements); });
}

Value cast(Builder& builder, const Value& input, DType dtype) {
  if (input.dtype() == dtype) return input;
  return map(builder, "cast", {input},
             [dtype](const std::vector<Expr>& elements) { return tir::cast(dtype, elements[0]); });
}

Value round_to(Builder& builder, const Value& input, DType dtype) {
  // Converters put casts around an operator such as TopK. Its picks must stay equal to what it picked from.
  if (input.dtype() == dtype || (is_short_float(dtype) && is_picked_from(builder, input, dtype)))
    return cast(builder, input, dtype);
  return map(builder, "cast", {input},
             [dtype](const std::vector<Expr>& elements) { return round_to(dtype, elements[0]); });
}

Value generate(Builder& builder, std::string label, Shape shape,
               std::function<Expr(const Indices&)> element) {
  const std::string name = label;
  return builder.define(
      std::move(label), {},
      [name, shape = std::move(shape), element = std::move(element)](Definition& definition) {
        definition.output(definition.compute(name, shape, element));
      })[0];
}

Shape broadcast_shapes(Builder& builder, const std::vector<Shape>& shapes) {
  return merge_shapes(shapes, [&](const Expr& left, const Expr& right) {
    return broadcast_extent(builder, left, tir::simplify(right));
  });
}

Shape aligned_shape(const std::vector<Shape>& shapes) {
  return merge_shapes(shapes,
                      [](const Expr& left, const Expr& right) { return right.is_integer(1) ? left : right; });
}

Value broadcast_to(Builder& builder, const Value& input, const Shape& shape) {
  if (shape.size() < input.rank()) {
    throw Error("{} has too many dimensions to broadcast to {}", to_string(input.type()),
                tir::to_string(shape));
  }
  for (size_t i = 0; i < input.rank(); ++i) {
    const Expr& extent = input.shape()[i];
    const Expr& wanted = shape[shape.size() - input.rank() + i];
    builder.require(tir::equal(extent, wanted) | tir::equal(extent, 1),
                    "an extent of {} does not broadcast to {}", {extent, wanted});
  }
  return repeat(builder, input, tir::simplify(shape));
}

Value resolve_broadcast(Builder& builder, const Value& input, const Shape& shape) {
  Shape resolved = input.shape();
  for (size_t i = 0; i < resolved.size(); ++i) {
    if (!resolved[i].is_integer(1)) resolved[i] = shape[shape.size() - resolved.size() + i];
  }
  return repeat(builder, input, resolved);
}

Indices broadcast_indices(const Shape& input, const Indices& indices) {
  Indices result(indices.end() - static_cast<ptrdiff_t>(input.size()), indices.end());
  for (size_t i = 0; i < input.size(); ++i) {
    if (input[i].is_integer(1)) result[i] = 0;
  }
  return result;
}

}  // namespace ingot::graph
