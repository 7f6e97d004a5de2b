#pragma once

#include "graph/ir/graph.h"

namespace ingot::graph {

/// Gives the nodes of `after` the ONNX tensors that those of `before` held, when a pass has dropped or fused
/// some of them. A tensor whose own value is gone moves to one that differs only by transposes, reshapes,
/// slices or a concatenation. Where there is none, it can no longer be observed. Bodies are left alone.
Function keep_tensors(const Function& before, Function after);

}  // namespace ingot::graph
