#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace ingot::codegen {

/// 64 hexadecimal digits, which nobody can make other bytes give. It is here since LLVM has BLAKE3.
std::string digest(std::span<const std::byte> bytes);

}  // namespace ingot::codegen
