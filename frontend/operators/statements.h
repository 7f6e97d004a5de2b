#pragma once

// The vocabulary of the converters that write loop-level code.

#include <bit>

#include "frontend/operators/common.h"
#include "graph/ir/statements.h"

namespace ingot::frontend {

using graph::Cell;
using graph::kLanes;
using graph::lanes;
using graph::let;
using graph::loop;
using graph::loops;
using graph::store;
using graph::vector_loops;
using graph::when;
using graph::with_buffer;
using graph::with_cell;
using tir::sequence;
using tir::Stmt;

/// Runs `body` for 1, 2, 4 and so on, while that is less than `limit`. The IR has no loop that ends early.
inline Stmt for_each_doubling(const tir::Expr& limit, const std::function<Stmt(const tir::Expr&)>& body) {
  return loop("level", std::countr_zero<uint64_t>(tir::kLargestSize), [&](const tir::Expr& level) {
    return let("power", tir::apply(tir::Op::ShiftLeft, {1, level}),
               [&](const tir::Expr& power) { return when(power < limit, body(power)); });
  });
}

}  // namespace ingot::frontend
