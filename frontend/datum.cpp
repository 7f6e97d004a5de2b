#include "frontend/datum.h"

#include <algorithm>

#include "frontend/control/branches.h"
#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// A formula for something that each case has its own value of.
Expr by_case(const Datum& datum, const std::function<Expr(const Shape&)>& value_of) {
  const std::vector<ShapeCase> cases = cases_of(datum);
  Expr result = value_of(cases.back().shape);
  for (size_t i = cases.size() - 1; i-- > 0;)
    result = select(cases[i].condition, value_of(cases[i].shape), result);
  return result;
}

}  // namespace

std::string to_string(const Datum& datum) {
  if (datum.keys) {
    const std::string map = fmt::format("map<{}, {}>", name_of(datum.keys.dtype()), name_of(datum.dtype()));
    return datum.tensor.rank() == 1 ? map : "sequence<" + map + ">";
  }
  const std::string text = datum.sequence        ? fmt::format("sequence<{}>", name_of(datum.dtype()))
                           : datum.cases.empty() ? to_string(datum.tensor.type())
                                                 : fmt::format("{}[...]", name_of(datum.dtype()));
  return datum.is_present ? "optional<" + text + ">" : text;
}

size_t checked_item_rank(size_t rank) {
  if (rank > Sequence::kWidth)
    throw Error("an item of a sequence has more than {} dimensions", Sequence::kWidth);
  return rank;
}

Sequence pack(Builder& builder, const Sequence& sequence) {
  if (sequence.is_packed()) return sequence;
  Sequence packed{.dtype = sequence.dtype, .outline = outline_of(sequence)};
  std::vector<Value> elements;
  std::vector<Value> shapes;
  for (const Value& item : sequence.items) {
    const Sequence single = pack_item(builder, item);
    elements.push_back(single.elements);
    shapes.push_back(single.shapes);
  }
  const bool is_empty = sequence.items.empty();
  packed.elements =
      is_empty ? graph::constant(Tensor::zeros(sequence.dtype, {0})) : concat(builder, elements, 0);
  packed.shapes = is_empty ? graph::constant(Tensor::zeros(DType::I64, {0, Sequence::kWidth}))
                           : concat(builder, shapes, 0);
  return packed;
}

Sequence pack_item(Builder& builder, const Datum& item) {
  const Outline outline = outline_of(item);
  checked_item_rank(outline.shapes.rbegin()->first);
  return {.dtype = item.dtype(),
          .elements = elements_of(builder, item),
          .shapes = builder.from_elements(DType::I64, {1, Sequence::kWidth},
                                          padded_shape(item, Sequence::kWidth, -1)),
          .outline = outline};
}

Datum with_cases(Builder& builder, Datum datum, const std::vector<ShapeCase>& cases) {
  datum.cases.clear();
  for (const ShapeCase& each : cases) {
    const Expr condition = decide(builder, each.condition);
    if (condition.is_integer(1)) {
      datum.cases = {each};
      break;
    }
    if (!condition.is_integer(0)) datum.cases.push_back(each);
  }
  if (datum.cases.empty()) throw Error("a tensor has none of the ranks that it was compiled for");
  if (datum.cases.size() > 1) return datum;
  datum.tensor = reshape(builder, datum.tensor, datum.cases[0].shape);
  datum.cases.clear();
  return datum;
}

std::vector<ShapeCase> cases_of(const Datum& datum) {
  return datum.cases.empty() ? std::vector<ShapeCase>{{tir::boolean(true), datum.tensor.shape()}}
                             : datum.cases;
}

std::vector<Expr> conditions_of(const std::vector<ShapeCase>& cases) {
  std::vector<Expr> conditions;
  for (const ShapeCase& each : cases) conditions.push_back(each.condition);
  return conditions;
}

std::vector<ShapeCase> cases_within(const Outline& outline, const Expr& rank, const Shape& extents) {
  std::vector<ShapeCase> cases;
  for (auto [count, shape] : outline.shapes) {
    for (size_t axis = 0; axis < count; ++axis) {
      if (!shape[axis]) shape[axis] = extents[axis];
    }
    cases.push_back({simplify(equal(rank, static_cast<int64_t>(count))), shape});
  }
  return cases;
}

Outline outline_of(const Datum& datum) {
  if (datum.sequence && datum.sequence->is_packed()) return datum.sequence->outline;
  Outline outline;
  if (datum.sequence) {
    for (const Value& item : datum.sequence->items) outline.add(item.shape());
  } else {
    for (const ShapeCase& each : cases_of(datum)) outline.add(each.shape);
  }
  return outline;
}

Expr rank_of(const Datum& datum) {
  return by_case(datum, [](const Shape& shape) { return Expr(std::ssize(shape)); });
}

Shape padded_shape(const Datum& datum, size_t width, int64_t filler) {
  Shape extents;
  for (size_t axis = 0; axis < width; ++axis)
    extents.push_back(
        by_case(datum, [&](const Shape& shape) { return axis < shape.size() ? shape[axis] : filler; }));
  return extents;
}

Value elements_of(Builder& builder, const Datum& datum) {
  return reshape(builder, datum.tensor, {volume(datum.tensor.shape())});
}

}  // namespace ingot::frontend
