// Operators that pick out elements by their values. Where the number picked depends on data, a kernel
// counts them, and the VM binds the count to a new size.

#include "frontend/operators/tensors/equal_rows.h"
#include "frontend/operators/tensors/in_parallel.h"
#include "frontend/operators/tensors/sorting.h"

namespace ingot::frontend {
namespace {

/// The first elements of a vector, as many as a scalar says.
Value first_counted(Builder& builder, const Value& vector, const Expr& count) {
  return slice(builder, vector, 0, {0, count});
}

Expr bind_count(Builder& builder, const Value& count) { return builder.elements(count, true)[0]; }

void define_true_positions(Definition& definition) {
  const Buffer& mask = definition.input(0);
  const Buffer positions = definition.buffer("positions", DType::I64, mask->shape);
  const Buffer count = definition.buffer("count", DType::I64, {});
  definition.procedure("compact", {}, [&](const Indices&) {
    return with_cell("next", 0, [&](const Cell& next) {
      // Writing every position, and moving on only after a true one, needs no branch.
      return sequence({loops(mask->shape,
                             [&](const Indices& i) {
                               return sequence({store(positions, i, 0), store(positions, {next.get()}, i[0]),
                                                next.set(next.get() + cast(DType::I64, mask(i)))});
                             }),
                       store(count, {}, next.get())});
    });
  });
  definition.output(positions);
  definition.output(count);
}

/// The other positions fill the result from its end.
void define_true_positions_in_parallel(Definition& definition) {
  const Buffer& mask = definition.input(0);
  const Expr& length = mask->shape[0];
  const Buffer positions = definition.buffer("positions", DType::I64, mask->shape);
  const Buffer count = definition.buffer("count", DType::I64, {});
  definition.procedure("clear", {}, [&](const Indices&) { return store(count, {}, 0); });
  sum_in_parallel(
      definition, length, [&](const Expr& i) { return cast(DType::I64, mask({i})); },
      [&](const Expr& i, const Expr& before, const Expr& after) {
        return sequence({store(positions, {select(before < after, before, length - 1 - i + before)}, i),
                         when(equal(i, length - 1), store(count, {}, after))});
      });
  definition.output(positions);
  definition.output(count);
}

/// The row-major positions of the elements that are not zero.
Value true_positions(Builder& builder, const Value& input) {
  const Value mask = reshape(builder, cast(builder, input, DType::Bool), {volume(input.shape())});
  const std::vector<Value> found =
      builder.define("true_positions", {mask}, define_true_positions, define_true_positions_in_parallel);
  return first_counted(builder, found[0], bind_count(builder, found[1]));
}

Results convert_non_zero(const Call& call) {
  const Shape& shape = call.input(0).shape();
  const Value positions = true_positions(call.builder, call.input(0));
  return compute(call.builder, "coordinates", {positions},
                 {static_cast<int64_t>(shape.size()), positions.shape()[0]},
                 [=](Definition& definition, const Indices& i) {
                   return pick(tir::unflatten_index(definition.input(0)({i[1]}), shape), i[0]);
                 });
}

/// The input and the axis; or without an axis, the input as a vector.
std::pair<Value, size_t> input_along_axis(const Call& call) {
  const Value& input = call.input(0);
  if (call.has("axis")) return {input, call.axis(input.rank())};
  return {reshape(call.builder, input, {volume(input.shape())}), 0};
}

Results convert_compress(const Call& call) {
  const auto [input, axis] = input_along_axis(call);
  return gather(call.builder, input, true_positions(call.builder, call.input(1, 1, 1)), axis);
}

/// The positions of the `count` largest or smallest elements along the last dimension, in order.
Value top_positions(Builder& builder, const Value& input, const Expr& count, bool takes_largest) {
  const size_t last = input.rank() - 1;
  const auto key = [=](const Buffer& source, const Indices& row, const Expr& item) {
    const Expr rising = sort_key(source(join({row, {item}})));
    return takes_largest ? ~rising : rising;
  };
  const auto in_order = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Shape rows = removed(source->shape, last);
    const Buffer order = definition.buffer("order", DType::I64, join({rows, {count}}));
    definition.procedure("top_k", rows, [&](const Indices& row) {
      const Ranking ranking{source->shape.back(), count, std::bind_front(key, source, row)};
      return rank_first(ranking, [&](const Expr&, const auto& item) {
        return loop("rank", count,
                    [&](const Expr& rank) { return store(order, join({row, {rank}}), item(rank)); });
      });
    });
    definition.output(order);
  };
  const auto in_parallel = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    definition.output(sort_in_parallel(definition, removed(source->shape, last), source->shape.back(), count,
                                       order_by(std::bind_front(key, source))));
  };
  return builder.define("top_k", {comparable(input)}, in_order, in_parallel)[0];
}

Results convert_top_k(const Call& call) {
  Builder& builder = call.builder;
  const size_t axis = call.axis(call.input(0).rank(), -1);
  const size_t last = call.input(0).rank() - 1;
  const Value input = move_axis(builder, call.input(0), axis, last);
  const Expr count = settle(builder, call.has("k") ? call.integer("k") : call.integer_input(1));
  builder.require(count <= input.shape()[last], "k is {}, but the axis has only {} elements",
                  {count, input.shape()[last]});
  call.ignore({"sorted"});  // Without it any order will do.
  const Value positions = top_positions(builder, input, count, call.flag("largest", true));
  const Value values = compute(builder, "gather_elements", {input, positions}, positions.shape(),
                               [=](Definition& definition, const Indices& i) {
                                 return definition.input(0)(replaced(i, last, definition.input(1)(i)));
                               });
  return {move_axis(builder, values, last, axis), move_axis(builder, positions, last, axis)};
}

Results convert_unique(const Call& call) {
  Builder& builder = call.builder;
  const auto [input, axis] = input_along_axis(call);
  const Value rows = reshape(builder, move_axis(builder, input, axis, 0),
                             {input.shape()[axis], volume(removed(input.shape(), axis))});
  const auto [firsts, inverse, sizes, groups] =
      group_equal_rows(builder, comparable(rows), call.flag("sorted", true));
  const Expr count = bind_count(builder, groups);
  const Value first = first_counted(builder, firsts, count);
  return {gather(builder, input, first, axis), first, inverse, first_counted(builder, sizes, count)};
}

}  // namespace

OperatorTable selection_operators() {
  return {
      {"Compress", convert_compress},
      {"NonZero", convert_non_zero},
      {"TopK", convert_top_k},
      {"Unique", convert_unique},
  };
}

}  // namespace ingot::frontend
