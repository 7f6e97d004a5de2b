#include "frontend/operators/common.h"

#include <algorithm>
#include <numeric>

#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::frontend {
namespace {

/// Past this many operations, a formula is unlikely to simplify against another.
constexpr int kLongestFormula = 64;

struct Ingredients {
  explicit Ingredients(const Expr& extent) {
    tir::visit(extent, [&](const Expr& part) {
      ++operations;
      has_choices |= part.is(Op::Select);
      has_floats |= is_float(part.dtype());
      has_data |= part.is(Op::Variable) && !part->is_size;
    });
  }

  int operations = 0;
  bool has_choices = false;
  bool has_floats = false;
  bool has_data = false;
};

Expr names_axis(const Expr& axis, size_t position, size_t rank) {
  const auto from_front = static_cast<int64_t>(position);
  return equal(axis, from_front) | equal(axis, from_front - static_cast<int64_t>(rank));
}

Expr one_if(const Expr& condition) { return select(condition, 1, 0); }

}  // namespace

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

bool is_computed_size(const Expr& value) {
  const Ingredients ingredients(value);
  return !value.is_integer() && !ingredients.has_data && !ingredients.has_choices;
}

Expr settle(Builder& builder, const Expr& formula) {
  const Expr extent = builder.simplify(formula);
  const Ingredients ingredients(extent);
  // The VM has no floats, so a kernel computes it.
  if (ingredients.has_floats) return builder.elements(filled(builder, {}, extent), true)[0];
  const bool is_named = ingredients.has_data || ingredients.operations > kLongestFormula;
  builder.require(is_named || extent.is_integer() ? within(extent, tir::kLargestSize) : extent >= 0,
                  "{} cannot be the size of a dimension", {extent});
  return is_named ? builder.name_size(extent) : extent;
}

Shape settle(Builder& builder, Shape extents) {
  for (Expr& extent : extents) extent = settle(builder, extent);
  return extents;
}

std::vector<Expr> axis_flags(Builder& builder, const std::vector<Expr>& axes, size_t rank) {
  for (const Expr& axis : axes) {
    const auto count = static_cast<int64_t>(rank);
    builder.require((axis >= -count) & (axis < count), "axis {} is out of range for {} dimensions",
                    {axis, count});
  }
  std::vector<Expr> flags;
  Expr flagged = 0;
  for (size_t i = 0; i < rank; ++i) {
    Expr flag = tir::boolean(false);
    for (const Expr& axis : axes) flag = flag | names_axis(axis, i, rank);
    flags.push_back(simplify(flag));
    flagged = flagged + one_if(flags.back());
  }
  if (axes.size() > 1)
    builder.require(equal(flagged, static_cast<int64_t>(axes.size())), "an axis is repeated");
  return flags;
}

std::vector<Expr> on_axes(const std::vector<Expr>& axes, const std::vector<Expr>& values,
                          std::vector<Expr> defaults) {
  if (values.size() != axes.size())
    throw Error("there are {} values for {} axes", values.size(), axes.size());
  for (size_t i = 0; i < defaults.size(); ++i) {
    for (size_t k = 0; k < axes.size(); ++k) {
      defaults[i] = select(names_axis(axes[k], i, defaults.size()), values[k], defaults[i]);
    }
  }
  return tir::simplify(defaults);
}

Shape unflagged(const Shape& shape, const std::vector<Expr>& flags, size_t count) {
  Shape result(count, 1);
  Expr position = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    for (size_t j = 0; j < count; ++j) {
      result[j] = select(~flags[i] & equal(position, static_cast<int64_t>(j)), shape[i], result[j]);
    }
    position = simplify(position + one_if(~flags[i]));
  }
  return result;
}

Shape around_axis(Builder& builder, const Shape& shape, const Expr& axis) {
  const std::vector<Expr> flags = axis_flags(builder, {axis}, shape.size());
  Shape result(3, 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    const Shape here{volume(part(shape, 0, i)), shape[i], volume(part(shape, i + 1))};
    for (size_t j = 0; j < 3; ++j) result[j] = select(flags[i], here[j], result[j]);
  }
  return settle(builder, result);
}

std::vector<Expr> numbers_of(Builder& builder, const Value& value) {
  if (!graph::static_shape(value.shape())) {
    throw Error("the length of a {} must be known at compile time", to_string(value.type()));
  }
  std::vector<Expr> numbers;
  if (value->data || !is_float(value.dtype())) {
    for (const Expr& element : value->data ? *known_elements(value) : builder.elements(value)) {
      numbers.push_back(simplify(real(element)));
    }
    return numbers;
  }
  // The VM has only integers, so it carries their bits.
  const Value bits =
      map(builder, "bits", {value}, [](const auto& x) { return reinterpret(DType::I64, real(x[0])); });
  for (const Expr& element : builder.elements(bits)) numbers.push_back(reinterpret(DType::F64, element));
  return numbers;
}

Expr number_of(Builder& builder, const Value& value) {
  if (!volume(value.shape()).is_integer(1)) throw Error("{} must be one number", to_string(value.type()));
  return numbers_of(builder, value)[0];
}

std::optional<double> constant_number(const Value& value) {
  if (!value->data || value->data->size() != 1) return std::nullopt;
  return value->data->number_at(0);
}

int64_t static_extent(const Expr& extent, std::string_view what) {
  if (!extent.is_integer())
    throw Error("{} must be known at compile time, but is {}", what, to_string(extent));
  return extent.integer();
}

void require_shape(Builder& builder, const Value& value, const Shape& shape, std::string_view what) {
  if (value.rank() != shape.size()) throw Error("{} must have the shape {}", what, tir::to_string(shape));
  for (size_t i = 0; i < shape.size(); ++i) {
    builder.require(equal(value.shape()[i], shape[i]),
                    fmt::format("dimension {} of {} is {{}}, but must be {{}}", i, what),
                    {value.shape()[i], shape[i]});
  }
}

Value biased(Builder& builder, const Value& input, const Value& bias) {
  return bias ? add(builder, input, bias) : input;
}

Value scaled(Builder& builder, const Value& input, double factor) {
  if (factor == 1) return input;
  if (is_float(input.dtype())) return multiply(builder, input, graph::scalar(input.dtype(), factor));
  return map_real(builder, "scale", input, [&](const Expr& x) { return x * like(x, factor); });
}

Value widened(Builder& builder, const Value& input) {
  return is_float(input.dtype()) ? cast(builder, input, graph::accumulator_of(input.dtype())) : input;
}

Value filled(Builder& builder, const Shape& shape, const Expr& element) {
  return generate(builder, "fill", shape, [element](const Indices&) { return element; });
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
  const Shape sizes = settle(builder, lengths);
  Shape starts{0};
  for (const Expr& size : sizes) starts.push_back(simplify(starts.back() + size));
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
  const Value extreme = reduce(builder, input, kind, {axis}, true);
  builder.require((input.shape()[axis] > 0) | equal(volume(extreme.shape()), 0), "the axis is empty");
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
    definition.output(
        definition.reduce(name, shape, reducer, extents,
                          [&](const Indices& i, const Indices& r) { return term(definition, i, r); }));
  })[0];
}

}  // namespace ingot::frontend
