#include "frontend/datum.h"

#include "frontend/operators/common.h"

namespace ingot::frontend {

std::string to_string(const Datum& datum) {
  const std::string text = datum.sequence ? fmt::format("sequence<{}>", name_of(datum.sequence->dtype))
                                          : to_string(datum.tensor.type());
  return datum.is_present ? "optional<" + text + ">" : text;
}

size_t checked_item_rank(size_t rank) {
  if (rank > Sequence::kWidth)
    throw Error("an item of a sequence has more than {} dimensions", Sequence::kWidth);
  return rank;
}

Sequence pack(Builder& builder, const Sequence& sequence) {
  if (sequence.is_packed()) return sequence;
  Sequence packed{.dtype = sequence.dtype, .rank = sequence.rank};
  std::vector<Value> elements;
  std::vector<Value> shapes;
  for (const Value& item : sequence.items) {
    packed.rank = checked_item_rank(item.rank());
    elements.push_back(reshape(builder, item, {volume(item.shape())}));
    shapes.push_back(builder.from_elements(DType::I64, {1, Sequence::kWidth},
                                           join({item.shape(), Shape(Sequence::kWidth - item.rank(), -1)})));
  }
  const bool is_empty = sequence.items.empty();
  packed.elements =
      is_empty ? graph::constant(Tensor::zeros(sequence.dtype, {0})) : concat(builder, elements, 0);
  packed.shapes = is_empty ? graph::constant(Tensor::zeros(DType::I64, {0, Sequence::kWidth}))
                           : concat(builder, shapes, 0);
  return packed;
}

std::vector<Value> flatten(Builder& builder, const std::vector<Datum>& data) {
  std::vector<Value> tensors;
  for (const Datum& datum : data) {
    if (!datum) throw Error("an omitted operand is used as a value");
    if (datum.sequence) {
      const Sequence packed = pack(builder, *datum.sequence);
      tensors.insert(tensors.end(), {packed.elements, packed.shapes});
    } else {
      tensors.push_back(datum.tensor);
    }
    if (datum.is_present) tensors.push_back(datum.is_present);
  }
  return tensors;
}

std::vector<Datum> unflatten(std::vector<Datum> models, std::span<const Value> tensors) {
  auto next = tensors.begin();
  for (Datum& datum : models) {
    if (datum.sequence) {
      Sequence& sequence = *datum.sequence;
      if (!sequence.items.empty()) sequence.rank = sequence.items.back().rank();
      sequence.items.clear();
      sequence.elements = *next++;
      sequence.shapes = *next++;
    } else {
      datum.tensor = *next++;
    }
    if (datum.is_present) datum.is_present = *next++;
  }
  return models;
}

}  // namespace ingot::frontend
