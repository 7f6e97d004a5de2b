#include "frontend/operators/tensors/equal_rows.h"

#include "frontend/operators/tensors/in_parallel.h"
#include "frontend/operators/tensors/sorting.h"

namespace ingot::frontend {
namespace {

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

void define_row_groups_in_parallel(Definition& definition) {
  const Buffer& rows = definition.input(0);
  const Expr& count = rows->shape[0];
  // Gives -1, 0 or 1, by the first column in which two rows differ.
  const auto compare = [&](const Expr& a, const Expr& b, const std::function<Stmt(const Expr&)>& then) {
    return with_cell("sign", 0, [&](const Cell& sign) {
      const Stmt columns = loop("column", rows->shape[1], [&](const Expr& column) {
        const Expr first = sort_key(rows({a, column}));
        const Expr second = sort_key(rows({b, column}));
        return when(equal(sign.get(), 0),
                    sign.set(cast(DType::I64, second < first) - cast(DType::I64, first < second)));
      });
      return sequence({columns, then(sign.get())});
    });
  };
  const Buffer order = sort_in_parallel(
      definition, {}, count, count, [&](const Indices&, const Expr& a, const Expr& b, const Verdict& then) {
        return compare(a, b, [&](const Expr& sign) { return then((sign < 0) | (equal(sign, 0) & (a < b))); });
      });
  const Buffer is_new = definition.buffer("is_new", DType::Bool, {count});
  definition.procedure("compare", {count}, [&](const Indices& rank) {
    return compare(order({maximum(rank[0] - 1, 0)}), order(rank),
                   [&](const Expr& sign) { return store(is_new, rank, not_equal(sign, 0)); });
  });
  const Buffer group = definition.buffer("group", DType::I64, {count});
  sum_in_parallel(
      definition, count, [&](const Expr& rank) { return cast(DType::I64, is_new({rank})); },
      [&](const Expr& rank, const Expr&, const Expr& after) { return store(group, {order({rank})}, after); });
  definition.output(group);
}

void define_group_summary_in_parallel(Definition& definition, bool is_sorted) {
  const Buffer& group = definition.input(0);
  const Expr& rows = group->shape[0];
  const auto vector = [&](const char* name) { return definition.buffer(name, DType::I64, {rows}); };
  const Buffer first = vector("first");
  const Buffer size = vector("size");
  const Buffer count = definition.buffer("count", DType::I64, {});
  definition.procedure("clear", {}, [&](const Indices&) { return store(count, {}, 0); });
  definition.procedure("clear", {rows},
                       [&](const Indices& i) { return sequence({store(first, i, 0), store(size, i, 0)}); });

  // In this order, each group's rows are a range of ranks.
  const Buffer order = sort_in_parallel(
      definition, {}, rows, rows, order_by([&](const Indices&, const Expr& row) { return group({row}); }));
  const Buffer begins = vector("begins");
  const Buffer ends = vector("ends");
  definition.procedure("delimit", {rows}, [&](const Indices& rank) {
    const Expr own = group({order(rank)});
    const auto is_other = [&](const Expr& next) {
      return if_else(within(next, rows), not_equal(group({order({next})}), own), tir::boolean(true));
    };
    return sequence({when(is_other(rank[0] - 1), store(begins, {own}, rank[0])),
                     when(is_other(rank[0] + 1), store(ends, {own}, rank[0] + 1))});
  });

  const Buffer place = vector("place");
  sum_in_parallel(
      definition, rows,
      [&](const Expr& row) { return cast(DType::I64, equal(order({begins({group({row})})}), row)); },
      [&](const Expr& row, const Expr& before, const Expr& after) {
        const Indices own{group({row})};
        const Expr at = is_sorted ? own[0] : before;
        const Stmt open = sequence(
            {store(place, own, at), store(first, {at}, row), store(size, {at}, ends(own) - begins(own))});
        return sequence({when(before < after, open), when(equal(row, rows - 1), store(count, {}, after))});
      });
  const Buffer inverse = vector("inverse");
  definition.procedure("invert", {rows},
                       [&](const Indices& row) { return store(inverse, row, place({group(row)})); });
  for (const Buffer& output : {first, inverse, size, count}) definition.output(output);
}

}  // namespace

RowGroups group_equal_rows(Builder& builder, const Value& rows, bool is_sorted) {
  const std::vector<Value> summary = builder.define(
      "group_summary", builder.define("row_groups", {rows}, define_row_groups, define_row_groups_in_parallel),
      [=](Definition& definition) { define_group_summary(definition, is_sorted); },
      [=](Definition& definition) { define_group_summary_in_parallel(definition, is_sorted); });
  return {summary[0], summary[1], summary[2], summary[3]};
}

}  // namespace ingot::frontend
