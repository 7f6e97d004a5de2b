#pragma once

#include <string>

#include "vm/bytecode/program.h"

namespace ingot::driver {

/// The kernels of each function and what flows between them, in Graphviz's DOT. It is read from the
/// bytecode, so an artifact is enough. Weights are left out.
std::string fused_graph(const vm::Program& program);

}  // namespace ingot::driver
