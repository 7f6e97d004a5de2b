// Sequences and optionals. A sequence stays a list of tensors for as long as it is short, and its length and
// the positions used are constants.

#include "frontend/operators/tensors/sequences.h"

#include "frontend/control/branches.h"
#include "frontend/operators/tensors/concatenation.h"
#include "frontend/operators/tensors/in_parallel.h"

namespace ingot::frontend {
namespace {

/// Each node that changes a list copies it.
constexpr int64_t kMostListed = 1024;

/// Whether the sequence is a list, and the position is a constant less than its length plus `extra`.
bool is_listed(const Sequence& sequence, const Expr& position, int extra = 0) {
  return !sequence.is_packed() && position.is_integer() &&
         static_cast<size_t>(position.integer()) < sequence.items.size() + extra;
}

void require_fits(const Sequence& sequence, const Datum& item) {
  if (item.dtype() != sequence.dtype)
    throw Error("a sequence of {} cannot hold {}", name_of(sequence.dtype), to_string(item));
}

Expr item_size(const Buffer& shapes, const Expr& item) {
  Expr size = 1;
  for (int64_t d = 0; d < Sequence::kWidth; ++d) size = size * abs(shapes({item, d}));
  return size;
}

/// Where the item at a position starts among the elements of a packed sequence.
Expr start_of(Builder& builder, const Sequence& packed, const Expr& position) {
  const Expr& total = packed.elements.shape()[0];
  if (simplify(position) == packed.length()) return total;
  const Value sum = combine(builder, "start", {packed.shapes}, {}, Reducer::Sum, {packed.length()},
                            [=](Definition& definition, const Indices&, const Indices& r) {
                              return select(r[0] < position, item_size(definition.input(0), r[0]), 0);
                            });
  const Expr start = builder.elements(sum, true)[0];
  builder.require(start <= total, "the shapes of a sequence need more than its {} elements", {total});
  return start;
}

/// Replaces the rows from `begin` up to `end` with `middle`, which may be null.
Value splice(Builder& builder, const Value& rows, const Expr& begin, const Expr& end, const Value& middle) {
  std::vector<Value> parts{slice(builder, rows, 0, {0, begin})};
  if (middle) parts.push_back(middle);
  const Expr rest = settle(builder, rows.shape()[0] - end);
  if (!rest.is_integer(0)) parts.push_back(slice(builder, rows, 0, {end, rest}));
  return concat(builder, parts, 0);
}

/// An input that must be within [-length, length + extra), counted from the front. The last, if it is
/// omitted.
Expr position_input(const Call& call, size_t index, int extra) {
  const Expr length = sequence_input(call, 0).length();
  const Expr given = call.has_input(index) ? call.integer_input(index) : length + (extra - 1);
  call.builder.require((given >= -length) & (given < length + extra),
                       "position {} is outside a sequence of {}", {given, length});
  return settle(call.builder, call.has_input(index) ? select(given < 0, given + length, given) : given);
}

/// The shapes that an item of a packed sequence may have.
std::vector<ShapeCase> shapes_at(Builder& builder, const Sequence& packed, const Expr& position) {
  const std::map<size_t, Shape>& known = packed.outline.shapes;
  if (known.empty()) throw Error("the sequence is empty");
  const Shape row = builder.elements(take(builder, packed.shapes, 0, position));
  Expr count = 0;
  Shape extents;
  for (size_t d = 0; d < row.size(); ++d) {
    // The rows of a model's input may hold anything.
    builder.require((row[d] >= -1) & (d == 0 ? tir::boolean(true) : (row[d] < 0) | (row[d - 1] >= 0)),
                    "{} cannot be the size of a dimension", {row[d]});
    count = count + select(row[d] >= 0, 1, 0);
    if (d < known.rbegin()->first) extents.push_back(settle(builder, maximum(row[d], 0)));
  }
  const Expr rank = builder.name_size(count);
  std::vector<ShapeCase> cases = cases_within(packed.outline, rank, extents);
  Expr is_expected = tir::boolean(false);
  for (const ShapeCase& each : cases) is_expected = is_expected | each.condition;
  builder.require(is_expected, "an item of the sequence does not have {} dimensions",
                  {std::ssize(cases[0].shape)});
  return cases;
}

Results convert_sequence_empty(const Call& call) { return Sequence{call.dtype("dtype", DType::F32)}; }

Results convert_sequence_construct(const Call& call) {
  const Sequence sequence{call.input(0).dtype(), call.inputs()};
  for (const Value& item : sequence.items) require_fits(sequence, item);
  return sequence.items.size() <= kMostListed ? sequence : pack(call.builder, sequence);
}

Results convert_sequence_length(const Call& call) {
  return call.builder.from_elements(DType::I64, {}, {sequence_input(call, 0).length()});
}

Results convert_sequence_at(const Call& call) {
  call.input(1);
  return item_at(call.builder, sequence_input(call, 0), position_input(call, 1, 0));
}

Results convert_sequence_insert(const Call& call) {
  return insert_item(call.builder, sequence_input(call, 0), call.input(1), position_input(call, 2, 1));
}

Results convert_sequence_erase(const Call& call) {
  Builder& builder = call.builder;
  Sequence sequence = sequence_input(call, 0);
  const Expr position = position_input(call, 1, 0);
  if (is_listed(sequence, position)) {
    sequence.items.erase(sequence.items.begin() + position.integer());
    return sequence;
  }
  sequence = pack(builder, sequence);
  const Expr start = start_of(builder, sequence, position);
  sequence.elements =
      splice(builder, sequence.elements, start, start_of(builder, sequence, position + 1), {});
  sequence.shapes = splice(builder, sequence.shapes, position, position + 1, {});
  return sequence;
}

/// Copies between a tensor [outer, total, inner] and the packed elements of its parts along the middle
/// dimension, which have the given lengths.
Value copy_parts(Builder& builder, const Value& source, const Value& lengths, const Shape& whole,
                 bool is_joining) {
  const Value sum = reduce(builder, lengths, Reduce::Kind::Sum, {0}, false);
  builder.require(equal(builder.elements(sum)[0], whole[1]), "the parts do not add up to {}", {whole[1]});
  const Value input = reshape(builder, source, is_joining ? Shape{volume(whole)} : whole);
  // Moves element `i` of the part that starts there.
  const auto move = [=](const Buffer& from, const Buffer& to, const Expr& start, const Expr& length,
                        const Indices& i) {
    const Indices packed{start * whole[0] * whole[2] + tir::flatten_index(i, replaced(whole, 1, length))};
    const Indices placed = replaced(i, 1, start + i[1]);
    return is_joining ? store(to, placed, from(packed)) : store(to, packed, from(placed));
  };
  const auto in_order = [=](Definition& definition) {
    const Buffer& from = definition.input(0);
    const Buffer to = definition.buffer("parts", from->dtype, is_joining ? whole : Shape{volume(whole)});
    definition.procedure("copy_parts", {}, [&](const Indices&) {
      return with_cell("start", 0, [&](const Cell& start) {
        return loop("part", definition.input(1)->shape[0], [&](const Expr& part) {
          const Expr checked = definition.checked(definition.input(1)({part}), whole[1] - start.get() + 1,
                                                  "a part's length is out of range");
          return let("length", checked, [&](const Expr& length) {
            return sequence({vector_loops(replaced(whole, 1, length),
                                          std::bind_front(move, from, to, start.get(), length)),
                             start.set(start.get() + length)});
          });
        });
      });
    });
    definition.output(to);
  };
  const auto in_parallel = [=](Definition& definition) {
    const Buffer& from = definition.input(0);
    const Expr& parts = definition.input(1)->shape[0];
    const Buffer ends = definition.buffer("ends", DType::I64, {parts});
    sum_in_parallel(
        definition, parts,
        [&](const Expr& part) {
          return definition.checked(definition.input(1)({part}), whole[1] + 1,
                                    "a part's length is out of range");
        },
        [&](const Expr& part, const Expr&, const Expr& end) { return store(ends, {part}, end); });
    const Buffer to = definition.buffer("parts", from->dtype, is_joining ? whole : Shape{volume(whole)});
    definition.procedure("copy_parts", whole, [&](const Indices& i) {
      const auto is_earlier = [&](const Expr& part, const Verdict& then) {
        return then(ends({part}) <= i[1]);
      };
      // After a failed check, the parts may add up to something else.
      return when(equal(ends({parts - 1}), whole[1]), count_leading(parts, is_earlier, [&](const Expr& part) {
                    return let("start", if_else(part > 0, ends({part - 1}), 0), [&](const Expr& start) {
                      return move(from, to, start, ends({part}) - start, replaced(i, 1, i[1] - start));
                    });
                  }));
    });
    definition.output(to);
  };
  return builder.define("copy_parts", {input, lengths}, in_order, in_parallel)[0];
}

/// `shape` is that of the first item.
Value concat_packed(const Call& call, Builder& builder, const Sequence& sequence, Shape shape) {
  const bool is_new = call.flag("new_axis");
  const auto axis = static_cast<int64_t>(call.axis(shape.size() + is_new));
  const Value mismatches =
      combine(builder, "mismatches", {sequence.shapes}, {}, Reducer::Sum, sequence.shapes.shape(),
              [=](Definition& definition, const Indices&, const Indices& r) {
                const Expr differs = not_equal(definition.input(0)(r), definition.input(0)({0, r[1]}));
                return cast(DType::I64, differs & not_equal(r[1], is_new ? -1 : axis));
              });
  builder.require(equal(builder.elements(mismatches)[0], 0), "the items' shapes do not fit together");
  if (is_new)
    return move_axis(builder, reshape(builder, sequence.elements, inserted(shape, 0, sequence.length())), 0,
                     axis);
  const Value lengths = take(builder, sequence.shapes, 1, axis);
  shape[axis] = builder.elements(reduce(builder, lengths, Reduce::Kind::Sum, {0}, false), true)[0];
  return reshape(builder,
                 copy_parts(builder, sequence.elements, lengths, around_axis(builder, shape, axis), true),
                 shape);
}

Results convert_concat_from_sequence(const Call& call) {
  Builder& builder = call.builder;
  const Sequence& sequence = sequence_input(call, 0);
  builder.require(sequence.length() > 0, "the sequence is empty");
  if (sequence.is_packed()) {
    const std::vector<ShapeCase> cases = shapes_at(builder, sequence, 0);
    return choose(builder, conditions_of(cases), [&](Builder& inner, size_t position) {
      return std::vector<Datum>{concat_packed(call, inner, sequence, cases[position].shape)};
    });
  }
  if (!call.flag("new_axis")) return concat_skipping_empty(builder, sequence.items, call.integer("axis"));
  const size_t axis = call.axis(sequence.items[0].rank() + 1);
  std::vector<Value> items = sequence.items;
  for (Value& item : items)
    item = reshape(builder, item, inserted(item.shape(), std::min(axis, item.rank()), 1));
  return concat(builder, items, axis);
}

Results convert_split_to_sequence(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 1, Sequence::kWidth);
  const size_t axis = call.axis(input.rank(), 0);
  const Expr& extent = input.shape()[axis];
  const bool keeps_axis = call.flag("keepdims", true) || call.has_input(1);
  Value lengths =
      call.has_input(1) ? cast(builder, call.input(1, 0, 1), DType::I64) : graph::scalar(DType::I64, 1);
  // That of every part, if they are known to be alike.
  Expr common_length;
  if (lengths.rank() == 0) {
    const Expr length = settle(builder, builder.elements(lengths)[0]);
    builder.require(length > 0, "the parts must not be empty");
    if (builder.simplify(floor_mod(extent, length)).is_integer(0)) common_length = length;
    lengths = generate(builder, "lengths", {settle(builder, ceil_div(extent, length))},
                       [=](const Indices& i) { return minimum(length, extent - i[0] * length); });
  }

  Sequence result{.dtype = input.dtype()};
  if (lengths.shape()[0].is_integer() && lengths.shape()[0].integer() <= kMostListed) {
    for (const Value& item : split(builder, input, axis, builder.elements(lengths))) {
      result.items.push_back(keeps_axis ? item : reshape(builder, item, removed(item.shape(), axis)));
    }
    return result;
  }
  const Shape shape =
      keeps_axis ? replaced(input.shape(), axis, common_length) : removed(input.shape(), axis);
  result.outline.add(shape);
  const Shape row = join({shape, Shape(Sequence::kWidth - shape.size(), -1)});
  result.elements = copy_parts(builder, input, lengths,
                               around_axis(builder, input.shape(), static_cast<int64_t>(axis)), false);
  result.shapes =
      compute(builder, "shapes", {lengths}, {lengths.shape()[0], Sequence::kWidth},
              [=](Definition& definition, const Indices& i) {
                return pick(keeps_axis ? replaced(row, axis, definition.input(0)({i[0]})) : row, i[1]);
              });
  return result;
}

Results convert_optional(const Call& call) {
  Datum datum;
  if (call.has_input(0)) {
    call.ignore({"type"});
    datum = call.datum(0);
  } else if (const OnnxType type = call.type("type"); type.is_sequence) {
    datum = Sequence{type.dtype()};
  } else {
    datum = graph::constant(
        Tensor::zeros(type.dtype(), std::vector<int64_t>(type.shape ? type.shape->size() : 0, 0)));
  }
  datum.is_present = graph::scalar(DType::Bool, call.has_input(0));
  return datum;
}

Results convert_optional_has_element(const Call& call) {
  if (call.has_input(0) && call.datum(0).is_present) return call.datum(0).is_present;
  return graph::scalar(DType::Bool, call.has_input(0));
}

Results convert_optional_get_element(const Call& call) {
  Datum datum = call.datum(0);
  if (datum.is_present)
    call.builder.require(not_equal(call.builder.elements(datum.is_present)[0], 0), "the optional is empty");
  datum.is_present = {};
  return datum;
}

}  // namespace

const Sequence& sequence_input(const Call& call, size_t index) {
  const Datum& datum = call.datum(index);
  if (!datum.sequence || datum.is_present) throw Error(R"("{}" must be a sequence)", call.node.inputs[index]);
  return *datum.sequence;
}

Datum item_at(Builder& builder, const Sequence& sequence, const Expr& position) {
  if (is_listed(sequence, position)) return sequence.items[position.integer()];
  const Sequence packed = pack(builder, sequence);
  const std::vector<ShapeCase> cases = shapes_at(builder, packed, position);
  Expr size = volume(cases[0].shape);
  for (const ShapeCase& each : cases) size = simplify(select(each.condition, volume(each.shape), size));
  if (cases.size() > 1) size = builder.name_size(size);
  const Expr start = start_of(builder, packed, position);
  builder.require(start + size <= packed.elements.shape()[0],
                  "the shapes of a sequence need more than its {} elements", {packed.elements.shape()[0]});
  return shaped(builder, slice(builder, packed.elements, 0, {start, size}), cases);
}

Sequence insert_item(Builder& builder, const Sequence& sequence, const Datum& item, const Expr& position) {
  require_fits(sequence, item);
  if (item.cases.empty() && is_listed(sequence, position, 1) && sequence.items.size() < kMostListed) {
    Sequence result = sequence;
    result.items.insert(result.items.begin() + position.integer(), item.tensor);
    return result;
  }
  const Sequence packed = pack(builder, sequence);
  Sequence result = pack_item(builder, item);
  for (const auto& [rank, shape] : packed.outline.shapes) result.outline.add(shape);
  const Expr start = start_of(builder, packed, position);
  result.elements = splice(builder, packed.elements, start, start, result.elements);
  result.shapes = splice(builder, packed.shapes, position, position, result.shapes);
  return result;
}

OperatorTable sequence_operators() {
  return {
      {"ConcatFromSequence", convert_concat_from_sequence},
      {"Optional", convert_optional},
      {"OptionalGetElement", convert_optional_get_element},
      {"OptionalHasElement", convert_optional_has_element},
      {"SequenceAt", convert_sequence_at},
      {"SequenceConstruct", convert_sequence_construct},
      {"SequenceEmpty", convert_sequence_empty},
      {"SequenceErase", convert_sequence_erase},
      {"SequenceInsert", convert_sequence_insert},
      {"SequenceLength", convert_sequence_length},
      {"SplitToSequence", convert_split_to_sequence},
  };
}

}  // namespace ingot::frontend
