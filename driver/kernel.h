#pragma once

#include "driver/compile.h"
#include "tir/ir/stmt.h"

namespace ingot::driver {

/// Compiles tensor programs, each into an entry function of its name. The parameters that a program writes
/// are its outputs, and start uninitialised. Unless they `are_scheduled`, the rules schedule them.
vm::Executable compile_programs(const std::vector<tir::Function>& programs,
                                const CompileOptions& options = {}, bool are_scheduled = true);

}  // namespace ingot::driver
