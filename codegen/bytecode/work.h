#pragma once

#include "graph/ir/instructions.h"
#include "vm/bytecode/program.h"

namespace ingot::codegen {

/// Counts what a call of a kernel computes, reads and writes. It goes by the tensor program as legalization
/// left it, so work that a schedule repeats or pads is not counted.
vm::Work count_work(const graph::Node& call);

}  // namespace ingot::codegen
