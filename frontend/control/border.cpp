#include "frontend/control/border.h"

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

Value take_first(std::span<const Value>& tensors) {
  const Value first = tensors.front();
  tensors = tensors.subspan(1);
  return first;
}

}  // namespace

Border::Border(const Builder& outside, const Datum& datum) : outside_(&outside), kind_(datum) {
  if (!datum) throw Refusal("an omitted operand is used as a value");
  outline_.add(outline_of(datum), outside);
}

bool Border::admit(const Datum& datum) {
  if (kind_.sequence.has_value() != datum.sequence.has_value() || !kind_.is_present != !datum.is_present ||
      !kind_.keys != !datum.keys || kind_.dtype() != datum.dtype()) {
    throw Refusal("a value is {} on one path and {} on another", to_string(kind_), to_string(datum));
  }
  const Outline before = outline_;
  outline_.add(outline_of(datum), *outside_);
  // The graph IR itself sees to the extents of a tensor that has one rank.
  return outline_ != before && (kind_.sequence || !has_one_rank());
}

void Border::send(Builder& builder, const Datum& datum, std::vector<Value>& tensors) const {
  if (datum.sequence) {
    const Sequence packed = pack(builder, *datum.sequence);
    tensors.insert(tensors.end(), {packed.elements, packed.shapes});
  } else if (has_one_rank()) {
    tensors.push_back(datum.tensor);
  } else {
    const size_t width = outline_.shapes.rbegin()->first;
    const Shape sizes = join({{rank_of(datum)}, padded_shape(datum, width, 0)});
    tensors.push_back(elements_of(builder, datum));
    tensors.push_back(builder.from_elements(DType::I64, {std::ssize(sizes)}, sizes));
  }
  if (datum.keys) tensors.push_back(datum.keys);
  if (datum.is_present) tensors.push_back(datum.is_present);
}

Datum Border::receive(Builder& builder, std::span<const Value>& tensors) const {
  Datum datum = take_first(tensors);
  if (kind_.sequence) {
    datum = Sequence{
        .dtype = kind_.dtype(), .elements = datum.tensor, .shapes = take_first(tensors), .outline = outline_};
  } else if (!has_one_rank()) {
    const Shape sizes = builder.elements(take_first(tensors), /*are_sizes=*/true);
    datum.cases = cases_within(outline_, sizes[0], part(sizes, 1));
  }
  if (kind_.keys) datum.keys = take_first(tensors);
  if (kind_.is_present) datum.is_present = take_first(tensors);
  return datum;
}

}  // namespace ingot::frontend
