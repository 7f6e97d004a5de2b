#pragma once

// The parts of `Operator::define_in_parallel`: scans, sorts and scatters, as stages whose points each take a
// bounded number of steps. None needs an atomic operation, so results repeat to the bit.

#include <functional>

#include "frontend/operators/statements.h"

namespace ingot::frontend {

using Values = std::vector<Expr>;

/// For one value.
graph::Combiner combining_by(Op op, DType dtype);

/// Combines terms along the middle axis of [outer, length, inner]. The combiner must be associative.
struct Scan {
  Shape shape;
  graph::Combiner combiner;
  std::function<Values(const Indices&)> term;
};
/// Is run for each element, with the combination of the terms before it, and of those and its own.
using ScanUse = std::function<Stmt(const Indices& at, const Values& before, const Values& after)>;
void scan_in_parallel(Definition& definition, const Scan& scan, const ScanUse& use);

/// The same for the sums of a vector of i64.
void sum_in_parallel(Definition& definition, const Expr& length, const std::function<Expr(const Expr&)>& term,
                     const std::function<Stmt(const Expr& at, const Expr& before, const Expr& after)>& use);

/// Gives `then` whether something holds, which may take statements to find out.
using Verdict = std::function<Stmt(const Expr&)>;

/// Gives `then` the number of leading positions within `extent` that pass a test, which the others all fail.
Stmt count_leading(const Expr& extent, const std::function<Stmt(const Expr& position, const Verdict&)>& test,
                   const std::function<Stmt(const Expr&)>& then);

/// Whether item `a` of a row comes before item `b`. Of two different items, one must.
using Order = std::function<Stmt(const Indices& row, const Expr& a, const Expr& b, const Verdict&)>;
/// By rising keys, and equal keys by the items' numbers.
Order order_by(std::function<Expr(const Indices& row, const Expr& item)> key);
/// Gives [rows..., wanted]: the first of each row's `count` items, in order.
Buffer sort_in_parallel(Definition& definition, const Shape& rows, const Expr& count, const Expr& wanted,
                        const Order& order);

/// Updates to places, each of which holds `width` elements. The order of those to one place counts.
struct Updates {
  Expr count;
  Expr width;
  /// A number that tells places apart.
  std::function<Expr(const Expr& update)> place;
  std::function<Expr(const Expr& update, const Expr& element)> value;
  /// How the updates to one place combine. With none, the last wins.
  std::optional<Op> reduction;
};
/// Runs `apply` once for each element of each place, with the last update to it and the value that they all
/// make. For a product of floats it runs for each update in turn instead, since a part of that could overflow
/// where the whole does not.
void scatter_in_parallel(
    Definition& definition, const Updates& updates,
    const std::function<Stmt(const Expr& update, const Expr& element, const Expr& value)>& apply);

/// The iterations of a loop that the threads of one GPU block share, in a procedure that has that block to
/// itself.
inline Stmt team(int64_t members, const std::function<Stmt(const Expr&)>& body) {
  return graph::loop_as(tir::LoopKind::Parallel, "member", members, body);
}
/// Like `loops`, for independent iterations.
Stmt team_loops(int64_t members, const Shape& shape, const std::function<Stmt(const Indices&)>& body);

}  // namespace ingot::frontend
