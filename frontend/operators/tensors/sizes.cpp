#include "frontend/operators/tensors/sizes.h"

#include "frontend/operators/common.h"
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

/// Each extent of a result may mention every flag many times, so one that depends on data gets a name.
Expr short_flag(Builder& builder, const Expr& flag) {
  return Ingredients(flag).has_data ? builder.name_size(one_if(flag)) > 0 : flag;
}

}  // namespace

bool is_computed_size(const Expr& value) {
  const Ingredients ingredients(value);
  return !value.is_integer() && !ingredients.has_data && !ingredients.has_choices;
}

Expr tamed(const Expr& position) {
  return simplify(clamp(position, -2 * tir::kLargestSize, 2 * tir::kLargestSize));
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
  check_rank(extents.size());
  for (Expr& extent : extents) extent = settle(builder, extent);
  return extents;
}

std::vector<Expr> axis_flags(Builder& builder, const std::vector<Expr>& axes, size_t rank) {
  check_rank(rank);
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
    flags.push_back(short_flag(builder, simplify(flag)));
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

std::vector<Expr> unflagged_before(Builder& builder, const std::vector<Expr>& flags) {
  std::vector<Expr> counts;
  Expr count = 0;
  for (const Expr& flag : flags) {
    counts.push_back(count.is_integer() ? count : builder.name_size(count));
    count = simplify(counts.back() + one_if(~flag));
  }
  return counts;
}

Shape unflagged(Builder& builder, const Shape& shape, const std::vector<Expr>& flags, size_t count) {
  const std::vector<Expr> positions = unflagged_before(builder, flags);
  Shape result(count, 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    for (size_t j = 0; j < count; ++j) {
      result[j] = select(~flags[i] & equal(positions[i], static_cast<int64_t>(j)), shape[i], result[j]);
    }
  }
  return settle(builder, result);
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
  if (volume(value.shape()).integer() > kLongestList)
    throw Error("{} is used as a list of at most {} numbers", to_string(value.type()), kLongestList);
  std::vector<Expr> numbers;
  if (comparable(value)->data || !is_float(value.dtype())) {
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

void require_indexable(Builder& builder, const Shape& tensor, const Shape& accesses) {
  builder.require((volume(tensor) > 0) | equal(volume(accesses), 0), "an index is out of range");
}

void require_shape(Builder& builder, const Value& value, const Shape& shape, std::string_view what) {
  if (value.rank() != shape.size()) throw Error("{} must have the shape {}", what, tir::to_string(shape));
  for (size_t i = 0; i < shape.size(); ++i) {
    builder.require(equal(value.shape()[i], shape[i]),
                    fmt::format("dimension {} of {} is {{}}, but must be {{}}", i, what),
                    {value.shape()[i], shape[i]});
  }
}

}  // namespace ingot::frontend
