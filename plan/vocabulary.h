#pragma once

// Planning joins the graph's stages to the schedules of tensor programs, and speaks of both unqualified. A
// plain `Function` is a tensor program.

#include "graph/ir/leeway.h"
#include "graph/ir/program.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/database/knobs.h"
#include "tir/ir/hints.h"
#include "tir/ir/traverse.h"
#include "tir/target/target.h"

namespace ingot::plan {

using namespace tir;

using graph::batch_of;
using graph::Builder;
using graph::Definition;
using graph::Guarded;
using graph::Indices;
using graph::joined;
using graph::Node;
using graph::Placed;
using graph::Precision;
using graph::Reducer;
using graph::rows_of;
using graph::Stage;
using graph::Value;
using graph::widen;

inline int64_t bytes_of(DType dtype) { return static_cast<int64_t>(runtime::size_of(dtype)); }
/// How many tiles cover an extent.
inline int64_t tiles_in(int64_t extent, int64_t tile) {
  return (std::max<int64_t>(extent, 1) + tile - 1) / tile;
}

}  // namespace ingot::plan
