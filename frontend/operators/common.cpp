#include "frontend/operators/common.h"

#include <algorithm>
#include <numeric>

namespace ingot::frontend {

Shape part(const Shape& items, size_t begin, size_t end) {
  end = std::min(end, items.size());
  return {items.begin() + std::min(begin, end), items.begin() + end};
}

Shape join(std::initializer_list<Shape> parts) {
  Shape result;
  for (const Shape& items : parts) result.insert(result.end(), items.begin(), items.end());
  return result;
}

Shape replaced(Shape items, size_t position, Expr item) {
  items.at(position) = std::move(item);
  return items;
}

Shape inserted(Shape items, size_t position, Expr item) {
  items.insert(items.begin() + position, std::move(item));
  return items;
}

Shape removed(Shape items, size_t position) {
  items.erase(items.begin() + position);
  return items;
}

Expr volume(const Shape& shape) { return simplify(tir::product(shape)); }

std::vector<size_t> axis_range(size_t begin, size_t end) {
  std::vector<size_t> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Expr pick(const std::vector<Expr>& choices, const Expr& index) {
  Expr result = choices.empty() ? 0 : choices.back();
  for (auto i = static_cast<int64_t>(choices.size()) - 2; i >= 0; --i) {
    result = select(equal(index, i), choices[i], result);
  }
  return result;
}

Expr wrapped_index(Definition& definition, const Expr& index, const Expr& extent) {
  if (!is_integer(index.dtype())) throw Error("indices must be integers, not {}", name_of(index.dtype()));
  const Expr wide = cast(DType::I64, index);
  return definition.checked(select(wide < 0, wide + extent, wide), extent, "an index is out of range");
}

bool is_given(const Call& call, size_t index) {
  return call.has_input(index) && !volume(call.input(index).shape()).is_integer(0);
}

const Value& comparable(const Value& value) {
  if (is_narrow(value.dtype()))
    throw Error("{} is only for storing numbers: cast or dequantize it first", name_of(value.dtype()));
  return value;
}

Value biased(Builder& builder, const Value& input, const Value& bias) {
  return bias ? add(builder, input, bias) : input;
}

Value scaled(Builder& builder, const Value& input, double factor) {
  if (factor == 1) return input;
  if (is_float(input.dtype()))
    return multiply(
        builder, input,
        cast(builder, graph::scalar(graph::accumulator_of(input.dtype()), factor), input.dtype()));
  return map_real(builder, "scale", input, [&](const Expr& x) { return x * like(x, factor); });
}

Value widened(Builder& builder, const Value& input) {
  return is_float(input.dtype()) ? cast(builder, input, graph::accumulator_of(input.dtype())) : input;
}

Value filled(Builder& builder, const Shape& shape, const Expr& element) {
  return generate(builder, "fill", shape, [element](const Indices&) { return element; });
}

Value positions_up_to(Builder& builder, const Expr& extent) {
  return generate(builder, "range", {extent}, [](const Indices& i) { return i[0]; });
}

Value aligned(Builder& builder, const Value& input, size_t axis, size_t rank) {
  if (axis + input.rank() > rank) {
    throw Error("{} does not fit at axis {} of {} dimensions", to_string(input.type()), axis, rank);
  }
  return reshape(builder, input, join({input.shape(), Shape(rank - axis - input.rank(), 1)}));
}

Value move_axis(Builder& builder, const Value& input, size_t from, size_t to) {
  graph::Permutation permutation = graph::identity_permutation(input.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(builder, input, permutation);
}

Value take(Builder& builder, const Value& input, size_t axis, const Expr& position) {
  return reshape(builder, slice(builder, input, axis, {position, 1}), removed(input.shape(), axis));
}

std::vector<Value> split(Builder& builder, const Value& input, size_t axis, const Shape& lengths) {
  Shape sizes;
  Shape starts{0};
  for (const Expr& length : lengths) {
    sizes.push_back(settle(builder, length));
    starts.push_back(settle(builder, starts.back() + sizes.back()));
  }
  builder.require(equal(starts.back(), input.shape()[axis]),
                  "the parts add up to {}, but the dimension has size {}",
                  {starts.back(), input.shape()[axis]});
  std::vector<Value> parts;
  for (size_t i = 0; i < sizes.size(); ++i)
    parts.push_back(slice(builder, input, axis, {starts[i], sizes[i]}));
  return parts;
}

Value extreme_position(Builder& builder, const Value& input, size_t axis, Reduce::Kind kind,
                       bool takes_last) {
  const Value extreme = reduce(builder, comparable(input), kind, {axis}, true);
  return combine(builder, "position", {input, extreme}, extreme.shape(),
                 takes_last ? Reducer::Max : Reducer::Min, {input.shape()[axis]},
                 [=](Definition& definition, const Indices& i, const Indices& r) {
                   const Expr element = definition.input(0)(replaced(i, axis, r[0]));
                   const Expr matches = equal(element, definition.input(1)(i)) | is_nan(element);
                   return select(matches, r[0], takes_last ? 0 : tir::kLargestSize);
                 });
}

Value rearrange(Builder& builder, const Value& input, const Shape& split,
                const graph::Permutation& permutation, const Shape& shape) {
  return reshape(builder, transpose(builder, reshape(builder, input, split), permutation), shape);
}

Value map_real(Builder& builder, std::string label, const Value& input, const ScalarFunction& function) {
  if (!is_float(input.dtype()) && !is_integer(input.dtype())) {
    throw Error("{} does not take {}", label, name_of(input.dtype()));
  }
  return map(builder, std::move(label), {input}, [&](const std::vector<Expr>& x) {
    return cast(input.dtype(), function(is_float(input.dtype()) ? widen(x[0]) : real(x[0])));
  });
}

Value compute(Builder& builder, const std::string& name, std::vector<Value> inputs, const Shape& shape,
              std::function<Expr(Definition&, const Indices&)> element) {
  return builder.define(name, std::move(inputs), [=, element = std::move(element)](Definition& definition) {
    definition.output(
        definition.compute(name, shape, [&](const Indices& i) { return element(definition, i); }));
  })[0];
}

Value combine(Builder& builder, const std::string& name, std::vector<Value> inputs, const Shape& shape,
              Reducer reducer, const Shape& extents,
              std::function<Guarded(Definition&, const Indices&, const Indices&)> term) {
  return builder.define(name, std::move(inputs), [=, term = std::move(term)](Definition& definition) {
    const Buffer total =
        definition.reduce("total", shape, reducer, extents,
                          [&](const Indices& i, const Indices& r) { return term(definition, i, r); });
    // With a stage to take them, the totals can stay in registers, and what follows can fuse.
    definition.output(definition.compute(name, shape, total));
  })[0];
}

}  // namespace ingot::frontend
