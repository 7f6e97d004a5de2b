#pragma once

#include <map>
#include <set>

#include "codegen/bytecode/size_emitter.h"

namespace ingot::codegen {

/// Decides at compile time where each working buffer lies, as the emitter walks through a function.
///
/// Buffers of constant size share one arena, at fixed offsets found by best fit. Those of symbolic size take
/// turns in the VM's slots, which grow to the largest size that they have met. Either way a repeated run
/// allocates nothing.
class MemoryPlanner {
 public:
  struct Block {
    vm::BufferRegister buffer;
    /// What it takes of the arena, in whole cache lines.
    int64_t bytes = 0;
    int64_t offset = 0;
    std::optional<uint32_t> slot;
  };

  /// Emits the code that reserves the arena.
  MemoryPlanner(vm::FunctionBuilder& builder, SizeEmitter& sizes);

  /// Emits the code that finds a block. Its register has exactly this size, for guard pages to enforce.
  Block allocate(const tir::Expr& bytes);
  /// Takes a slot and a register for it, and leaves it to the caller to emit the Reserves.
  Block hold_slot(const tir::Expr& bytes);
  void release(const Block& block);
  /// Fills in the size of the arena, which is known only at the end.
  void finish(vm::Function& function) const;

 private:
  int64_t take_from_arena(int64_t bytes);
  void add_gap(int64_t offset, int64_t bytes);
  /// Returns its size, or zero if no gap starts there.
  int64_t remove_gap(int64_t offset);
  uint32_t take_slot(const tir::Expr& bytes);

  vm::FunctionBuilder& builder_;
  SizeEmitter& sizes_;
  uint32_t arena_size_position_;
  vm::BufferRegister arena_;
  int64_t arena_bytes_ = 0;
  /// The sizes of the gaps in the arena by offset, and the same as pairs of size and offset.
  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
  /// The largest guess that each slot has held, and by that the slots that are free, the latest freed last.
  std::map<uint32_t, int64_t> slot_bytes_;
  std::multimap<int64_t, uint32_t> free_slots_;
};

}  // namespace ingot::codegen
