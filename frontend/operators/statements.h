#pragma once

// The vocabulary of the converters that write loop-level code.

#include "frontend/operators/common.h"
#include "graph/ir/statements.h"

namespace ingot::frontend {

using graph::Cell;
using graph::let;
using graph::loop;
using graph::loops;
using graph::store;
using graph::when;
using graph::with_cell;
using tir::sequence;
using tir::Stmt;

}  // namespace ingot::frontend
