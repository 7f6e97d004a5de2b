#pragma once

#include "vm/bytecode/program.h"

namespace ingot::vm {

/// Checks what the interpreter takes on trust: every register, index and jump is in range, no register is
/// read that nothing writes, no instruction writes to an input or a constant, and the code cannot run off its
/// end. Throws an Error that names the place.
///
/// What kernels touch, and that no buffer is used after its slot has grown, is left to the compiler.
void verify(const Program& program);

}  // namespace ingot::vm
