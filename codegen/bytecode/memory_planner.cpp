#include "codegen/bytecode/memory_planner.h"

#include <algorithm>

#include "tir/arith/estimate.h"

namespace ingot::codegen {

MemoryPlanner::MemoryPlanner(vm::FunctionBuilder& builder, SizeEmitter& sizes)
    : builder_(builder), sizes_(sizes), arena_size_position_(builder.here()) {
  const vm::IntegerRegister bytes = builder.integer(0);
  arena_ = builder.define(vm::op::Reserve{builder.new_slot(), bytes});
}

MemoryPlanner::Block MemoryPlanner::allocate(const tir::Expr& bytes) {
  Block block{.bytes = tir::estimate(bytes)};
  if (bytes.is_integer()) {
    block.offset = take_from_arena(block.bytes);
    block.buffer = builder_.define(vm::op::View{arena_, sizes_.emit(block.offset), sizes_.emit(bytes)});
  } else {
    block.slot = take_slot(block.bytes);
    block.buffer = builder_.define(vm::op::Reserve{*block.slot, sizes_.emit(bytes)});
  }
  return block;
}

MemoryPlanner::Block MemoryPlanner::hold_slot(const tir::Expr& bytes) {
  const int64_t guess = tir::estimate(bytes);
  return {.buffer = builder_.new_buffer(), .bytes = guess, .slot = take_slot(guess)};
}

int64_t MemoryPlanner::take_from_arena(int64_t bytes) {
  if (bytes == 0) return 0;
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
  }
  // With no gap large enough, the arena grows, from a gap at its end if there is one.
  if (best == gaps_.end() && !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == arena_bytes_)
    --best;
  const auto [offset, room] =
      best == gaps_.end() ? std::pair<const int64_t, int64_t>(arena_bytes_, 0) : *best;
  gaps_.erase(offset);
  if (room > bytes) gaps_[offset + bytes] = room - bytes;
  arena_bytes_ = std::max(arena_bytes_, offset + bytes);
  return offset;
}

uint32_t MemoryPlanner::take_slot(int64_t guess) {
  // The smallest free slot that is large enough, else the largest. Among equals the latest freed, which is
  // the likeliest to be in cache.
  const auto misfit = [&](uint32_t slot) {
    return std::pair(slot_bytes_[slot] < guess, std::abs(slot_bytes_[slot] - guess));
  };
  const auto best = std::ranges::min_element(free_slots_.rbegin(), free_slots_.rend(), {}, misfit);
  const uint32_t slot = best == free_slots_.rend() ? builder_.new_slot() : *best;
  std::erase(free_slots_, slot);
  slot_bytes_[slot] = std::max(slot_bytes_[slot], guess);
  return slot;
}

void MemoryPlanner::release(const Block& block) {
  if (block.slot) free_slots_.push_back(*block.slot);
  if (block.slot || block.bytes == 0) return;
  const auto join_next = [&](auto gap) {
    const auto next = gaps_.find(gap->first + gap->second);
    if (next == gaps_.end()) return;
    gap->second += next->second;
    gaps_.erase(next);
  };
  const auto gap = gaps_.emplace(block.offset, block.bytes).first;
  join_next(gap);
  if (gap != gaps_.begin()) join_next(std::prev(gap));
}

void MemoryPlanner::finish(vm::Function& function) const {
  std::get<vm::op::LoadInteger>(function.code[arena_size_position_]).value = arena_bytes_;
}

}  // namespace ingot::codegen
