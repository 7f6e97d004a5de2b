#pragma once

#include "vm/program.h"

namespace ingot::vm {

/// Checks all that the interpreter takes on trust: every register, index and jump is in range, no register
/// is read that nothing writes, and the code cannot run off its end. Throws an Error that names the place.
void verify(const Program& program);

}  // namespace ingot::vm
