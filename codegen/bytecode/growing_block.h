#pragma once

#include "codegen/bytecode/memory_planner.h"

namespace ingot::codegen {

/// A slot that a loop keeps appending to. It doubles when it is full.
class GrowingBlock {
 public:
  /// Must be made before the loop.
  GrowingBlock(vm::FunctionBuilder& builder, const MemoryPlanner::Block& block)
      : block_(block), capacity_(builder.integer(0)) {}

  /// Emits the code that copies an item to just after the first `used` bytes.
  void append(vm::FunctionBuilder& builder, MemoryPlanner& memory, vm::IntegerRegister used,
              vm::BufferRegister item, vm::IntegerRegister bytes) const;

 private:
  MemoryPlanner::Block block_;
  vm::IntegerRegister capacity_;
};

}  // namespace ingot::codegen
