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
      return sort_first(order, row, source->shape.back(), [&](const Expr& a, const Expr& b) {
        return is_before(source(join({row, {takes_largest ? b : a}})),
                         source(join({row, {takes_largest ? a : b}})), a < b);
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

/// Numbers the distinct rows of a matrix in ascending order, and gives each row's number. Each round splits
/// the groups found so far by one more column.
void define_row_groups(Definition& definition) {
  const Buffer& rows = definition.input(0);
  const Expr& count = rows->shape[0];
  const Buffer group = definition.buffer("group", DType::I64, {count});
  const Buffer before = definition.buffer("before", DType::I64, {count});
  const Buffer order = definition.buffer("order", DType::I64, {count});
  const auto round = [&](const Expr& column) {
    const auto precedes = [&](const Expr& a, const Expr& b, const Expr& tie) {
      return is_before(before({a}), before({b}), is_before(rows({a, column}), rows({b, column}), tie));
    };
    const Stmt renumber = with_cell("number", 0, [&](const Cell& number) {
      return loop("rank", count, [&](const Expr& rank) {
        const Expr is_new = precedes(order({maximum(rank - 1, 0)}), order({rank}), tir::boolean(false));
        return sequence({number.set(number.get() + cast(DType::I64, is_new)),
                         store(group, {order({rank})}, number.get())});
      });
    });
    return sequence(
        {loops({count}, [&](const Indices& i) { return store(before, i, group(i)); }),
         sort_first(order, {}, count, [&](const Expr& a, const Expr& b) { return precedes(a, b, a < b); }),
         renumber});
  };
  definition.procedure("group_rows", {}, [&](const Indices&) {
    return sequence({loops({count}, [&](const Indices& i) { return store(group, i, 0); }),
                     loop("column", rows->shape[1], round)});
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

/// Gives each box as its two least coordinates, then its two greatest.
Value box_corners(Builder& builder, const Value& boxes, bool is_centred) {
  return compute(builder, "corners", {boxes}, boxes.shape(), [=](Definition& definition, const Indices& i) {
    const Expr first = definition.input(0)({i[0], i[1], floor_mod(i[2], 2)});
    const Expr second = definition.input(0)({i[0], i[1], floor_mod(i[2], 2) + 2});
    if (is_centred) return select(i[2] < 2, first - second / 2, first + second / 2);
    return select(i[2] < 2, minimum(first, second), maximum(first, second));
  });
}

/// Intersection over union. It is NaN, which is above no threshold, for two empty boxes.
Expr overlap(const Buffer& corners, const Expr& batch, const Expr& a, const Expr& b) {
  const auto shared_area = [&](const Expr& one, const Expr& other) {
    const auto side = [&](int d) {
      return maximum(minimum(corners({batch, one, d + 2}), corners({batch, other, d + 2})) -
                         maximum(corners({batch, one, d}), corners({batch, other, d})),
                     0);
    };
    return side(0) * side(1);
  };
  return shared_area(a, b) / (shared_area(a, a) + shared_area(b, b) - shared_area(a, b));
}

struct Suppression {
  Expr most_boxes;
  Expr overlap_threshold;
  /// Null if there is none.
  Expr score_threshold;
};

/// From corners, scores and their order, gives [batch, class, most boxes]: the boxes kept, then -1.
void define_suppression(Definition& definition, const Suppression& limits) {
  const Buffer& scores = definition.input(1);
  const Shape groups = part(scores->shape, 0, 2);
  const Buffer kept = definition.buffer("kept", DType::I64, join({groups, {limits.most_boxes}}));
  definition.procedure("suppress", groups, [&](const Indices& group) {
    const auto at = [&](const Expr& index) { return join({group, {index}}); };
    return with_cell("count", 0, [&](const Cell& count) {
      const auto consider = [&](const Expr& box) {
        return with_cell("is_clear", tir::boolean(true), [&](const Cell& is_clear) {
          const Stmt compare = loop("slot", count.get(), [&](const Expr& slot) {
            const Expr shared = overlap(definition.input(0), group[0], box, kept(at(slot)));
            return is_clear.set(is_clear.get() & ~(real(shared) > limits.overlap_threshold));
          });
          return sequence({compare, when(is_clear.get(), sequence({store(kept, at(count.get()), box),
                                                                   count.set(count.get() + 1)}))});
        });
      };
      return sequence(
          {loop("slot", limits.most_boxes, [&](const Expr& slot) { return store(kept, at(slot), -1); }),
           loop("rank", scores->shape[2], [&](const Expr& rank) {
             const Expr box = definition.input(2)(at(rank));
             Expr is_wanted = count.get() < limits.most_boxes;
             if (limits.score_threshold)
               is_wanted = is_wanted & (real(scores(at(box))) > limits.score_threshold);
             return let("is_wanted", is_wanted,
                        [&](const Expr& wanted) { return when(wanted, let("box", box, consider)); });
           })});
    });
  });
  definition.output(kept);
}

Results convert_non_max_suppression(const Call& call) {
  Builder& builder = call.builder;
  const Value& scores = call.input(1, 3, 3);
  const Expr& boxes = scores.shape()[2];
  require_shape(builder, call.input(0), {scores.shape()[0], boxes, 4}, "boxes");
  const Suppression limits{settle(builder, call.has_input(2) ? clamp(call.integer_input(2), 0, boxes) : 0),
                           call.has_input(3) ? number_of(builder, call.input(3)) : real(0.0),
                           call.has_input(4) ? number_of(builder, call.input(4)) : Expr()};
  const Value kept =
      builder.define("suppress",
                     {box_corners(builder, call.input(0), call.flag("center_point_box")), scores,
                      top_positions(builder, scores, boxes, true)},
                     [=](Definition& definition) { define_suppression(definition, limits); })[0];
  const Value slots =
      true_positions(builder, map(builder, "is_kept", {kept}, [](const auto& x) { return x[0] >= 0; }));
  return compute(builder, "selected", {kept, slots}, {slots.shape()[0], 3},
                 [](Definition& definition, const Indices& i) {
                   const Indices slot =
                       tir::unflatten_index(definition.input(1)({i[0]}), definition.input(0)->shape);
                   return pick(replaced(slot, 2, definition.input(0)(slot)), i[1]);
                 });
}

}  // namespace

OperatorTable selection_operators() {
  return {
      {"Compress", convert_compress}, {"NonMaxSuppression", convert_non_max_suppression},
      {"NonZero", convert_non_zero},  {"TopK", convert_top_k},
      {"Unique", convert_unique},
  };
}

}  // namespace ingot::frontend
