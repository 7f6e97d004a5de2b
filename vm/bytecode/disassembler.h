#pragma once

#include <string>

#include "vm/bytecode/program.h"

namespace ingot::vm {

/// The text of a verified program's bytecode, an instruction a line. Integer registers read `i0`, and
/// buffers `b0`.
std::string disassemble(const Program& program);

}  // namespace ingot::vm
