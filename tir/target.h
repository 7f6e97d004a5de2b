#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/dtype.h"

namespace ingot::tir {

/// A processor: what LLVM calls it, and the model of it from which rules take their defaults.
/// `codegen::find_target` fills one in from a name.
struct Target {
  std::string name;
  std::string triple;
  std::string cpu;
  /// The instruction set extensions that the code may use, as LLVM spells them.
  std::vector<std::string> features;

  int vector_bytes = 16;
  int vector_registers = 16;
  /// Without it, a multiply-add takes a register for the product.
  bool has_fma = false;
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;

  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(runtime::size_of(dtype)); }
};

}  // namespace ingot::tir
