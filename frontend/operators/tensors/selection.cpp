// Operators that pick out elements by their values. Where the number picked depends on data, a kernel
// counts them, and the VM binds the count to a new size.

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

/// The row-major positions of the elements that are not zero.
Value true_positions(Builder& builder, const Value& input) {
  const Value mask = reshape(builder, cast(builder, input, DType::Bool), {volume(input.shape())});
  const std::vector<Value> found = builder.define("true_positions", {mask}, define_true_positions);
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
  return builder.define("top_k", {comparable(input)}, [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Shape rows = removed(source->shape, source.rank() - 1);
    const Buffer order = definition.buffer("order", DType::I64, join({rows, {count}}));
    definition.procedure("top_k", rows, [&](const Indices& row) {
      const auto key = [&](const Expr& item) {
        const Expr rising = sort_key(source(join({row, {item}})));
        return takes_largest ? ~rising : rising;
      };
      return rank_first({source->shape.back(), count, key}, [&](const Expr&, const auto& item) {
        return loop("rank", count,
                    [&](const Expr& rank) { return store(order, join({row, {rank}}), item(rank)); });
      });
    });
    definition.output(order);
  })[0];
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

/// Numbers the distinct rows of a matrix in ascending order, and gives each row's number. The rows are sorted
/// by one column after another, from the last to the first.
void define_row_groups(Definition& definition) {
  const Buffer& rows = definition.input(0);
  const Expr& count = rows->shape[0];
  const Buffer group = definition.buffer("group", DType::I64, {count});
  const Buffer order = definition.buffer("order", DType::I64, {count});
  const auto key = [&](const Expr& rank, const Expr& column) {
    return sort_key(rows({order({rank}), column}));
  };
  const Stmt sort = loop("round", rows->shape[1], [&](const Expr& round) {
    const auto key_of = [&](const Expr& rank) { return key(rank, rows->shape[1] - 1 - round); };
    return rank_first({count, count, key_of}, [&](const Expr&, const auto& item) {
      // The groups are not yet needed, so the new order passes through them.
      return sequence({loops({count}, [&](const Indices& i) { return store(group, i, order({item(i[0])})); }),
                       loops({count}, [&](const Indices& i) { return store(order, i, group(i)); })});
    });
  });
  const Stmt renumber = with_cell("number", 0, [&](const Cell& number) {
    return loop("rank", count, [&](const Expr& rank) {
      return with_cell("is_new", tir::boolean(false), [&](const Cell& is_new) {
        const Stmt compare = loop("column", rows->shape[1], [&](const Expr& column) {
          return is_new.set(is_new.get() | not_equal(key(rank, column), key(maximum(rank - 1, 0), column)));
        });
        return sequence({compare, number.set(number.get() + cast(DType::I64, is_new.get())),
                         store(group, {order({rank})}, number.get())});
      });
    });
  });
  definition.procedure("group_rows", {}, [&](const Indices&) {
    return sequence(
        {loops({count}, [&](const Indices& i) { return store(order, i, i[0]); }), sort, renumber});
  });
  definition.output(group);
}

/// Gives each group's first row, each row's place in the result, each group's size, and the number of groups.
void define_group_summary(Definition& definition, bool is_sorted) {
  const Buffer& group = definition.input(0);
  const Buffer place = definition.buffer("place", DType::I64, group->shape);
  const Buffer first = definition.buffer("first", DType::I64, group->shape);
  const Buffer inverse = definition.buffer("inverse", DType::I64, group->shape);
  const Buffer size = definition.buffer("size", DType::I64, group->shape);
  const Buffer count = definition.buffer("count", DType::I64, {});
  const auto clear = [&](const Indices& i) {
    return sequence({store(place, i, -1), store(first, i, 0), store(size, i, 0)});
  };
  const auto visit = [&](const Indices& i) {
    const Indices own{group(i)};
    const Stmt open = sequence({store(place, own, is_sorted ? own[0] : count({})),
                                store(first, {place(own)}, i[0]), store(count, {}, count({}) + 1)});
    return sequence({let("is_new", place(own) < 0, [&](const Expr& is_new) { return when(is_new, open); }),
                     store(inverse, i, place(own)), store(size, {place(own)}, size({place(own)}) + 1)});
  };
  definition.procedure("summarize", {}, [&](const Indices&) {
    return sequence({store(count, {}, 0), loops(group->shape, clear), loops(group->shape, visit)});
  });
  for (const Buffer& output : {first, inverse, size, count}) definition.output(output);
}

Results convert_unique(const Call& call) {
  Builder& builder = call.builder;
  const auto [input, axis] = input_along_axis(call);
  const Value rows = reshape(builder, move_axis(builder, input, axis, 0),
                             {input.shape()[axis], volume(removed(input.shape(), axis))});
  const std::vector<Value> summary =
      builder.define("group_summary", builder.define("row_groups", {comparable(rows)}, define_row_groups),
                     [is_sorted = call.flag("sorted", true)](Definition& definition) {
                       define_group_summary(definition, is_sorted);
                     });
  const Expr count = bind_count(builder, summary[3]);
  const Value first = first_counted(builder, summary[0], count);
  return {gather(builder, input, first, axis), first, summary[1], first_counted(builder, summary[2], count)};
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
