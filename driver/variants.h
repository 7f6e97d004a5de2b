#pragma once

#include <functional>

#include "driver/compile.h"

namespace ingot::driver {

/// The names in a target such as "x86-64-v3,x86-64-v4". Throws an Error if they do not go together.
std::vector<std::string> split_targets(const std::string& list);

/// Calls `compile_one` for each target of a list such as "x86-64-v2,x86-64-v3", and joins the results so that
/// a machine picks the one with the most features that it has. Each is a whole program, since a target
/// decides algorithms as well as instructions. They pack weights alike where they can.
vm::Executable compile_variants(const CompileOptions& options,
                                const std::function<vm::Executable(const CompileOptions&)>& compile_one);

}  // namespace ingot::driver
