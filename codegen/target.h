#pragma once

#include <string>

#include "tir/target/target.h"

namespace ingot::codegen {

/// Takes "native", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", an LLVM CPU name, or "cuda:sm_80" and
/// the like. Throws Error otherwise.
tir::Target find_target(const std::string& name);

}  // namespace ingot::codegen
