#pragma once

#include <string>

#include "tir/target.h"

namespace ingot::codegen {

/// Takes "native", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64" or an LLVM CPU name. Throws Error
/// otherwise.
tir::Target find_target(const std::string& name);

}  // namespace ingot::codegen
