#include "codegen/bytecode/memory_planner.h"

#include <algorithm>

#include "tir/arith/estimate.h"

namespace ingot::codegen {
namespace {

constexpr int64_t kCacheLine = 64;
/// With room left in an int64 for one more block.
constexpr int64_t kLargestArena = int64_t{1} << 62;

int64_t in_whole_lines(int64_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

}  // namespace

MemoryPlanner::MemoryPlanner(vm::FunctionBuilder& builder, SizeEmitter& sizes)
    : builder_(builder), sizes_(sizes), arena_size_position_(builder.here()) {
  const vm::IntegerRegister bytes = builder.integer(0);
  arena_ = builder.define(vm::op::Reserve{builder.new_slot(), bytes});
}

MemoryPlanner::Block MemoryPlanner::allocate(const tir::Expr& bytes) {
  Block block;
  if (bytes.is_integer()) {
    block.bytes = in_whole_lines(bytes.integer());
    block.offset = take_from_arena(block.bytes);
    block.buffer = builder_.define(vm::op::View{arena_, sizes_.emit(block.offset), sizes_.emit(bytes)});
  } else {
    block.slot = take_slot(bytes);
    block.buffer = builder_.define(vm::op::Reserve{*block.slot, sizes_.emit(bytes)});
  }
  return block;
}

MemoryPlanner::Block MemoryPlanner::hold_slot(const tir::Expr& bytes) {
  return {.buffer = builder_.new_buffer(), .slot = take_slot(bytes)};
}

int64_t MemoryPlanner::take_from_arena(int64_t bytes) {
  if (bytes <= 0) return 0;
  // With no gap large enough, the arena grows, from a gap at its end if there is one.
  int64_t offset = arena_bytes_;
  if (const auto best = gaps_by_size_.lower_bound({bytes, 0}); best != gaps_by_size_.end()) {
    offset = best->second;
  } else if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == arena_bytes_) {
    offset = gaps_.rbegin()->first;
  }
  if (const int64_t room = remove_gap(offset); room > bytes) add_gap(offset + bytes, room - bytes);
  arena_bytes_ = std::max(arena_bytes_, offset + bytes);
  if (arena_bytes_ > kLargestArena) throw Error("the model needs more than 2^62 bytes of working memory");
  return offset;
}

void MemoryPlanner::add_gap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

int64_t MemoryPlanner::remove_gap(int64_t offset) {
  const auto gap = gaps_.extract(offset);
  if (gap.empty()) return 0;
  gaps_by_size_.erase({gap.mapped(), offset});
  return gap.mapped();
}

uint32_t MemoryPlanner::take_slot(const tir::Expr& bytes) {
  const int64_t guess = in_whole_lines(std::clamp<int64_t>(tir::estimate(bytes), 0, tir::kLargestSize));
  uint32_t slot = 0;
  if (free_slots_.empty()) {
    slot = builder_.new_slot();
  } else {
    // The smallest free slot that is large enough, else the largest. Among equals the latest freed, which is
    // the likeliest to be in cache.
    const auto fit = free_slots_.lower_bound(guess);
    const auto after_equals = fit == free_slots_.end() ? fit : free_slots_.upper_bound(fit->first);
    slot = free_slots_.extract(std::prev(after_equals)).mapped();
  }
  slot_bytes_[slot] = std::max(slot_bytes_[slot], guess);
  return slot;
}

void MemoryPlanner::release(const Block& block) {
  if (block.slot) free_slots_.emplace(slot_bytes_.at(*block.slot), *block.slot);
  if (block.bytes <= 0) return;
  int64_t begin = block.offset;
  const int64_t end = begin + block.bytes + remove_gap(begin + block.bytes);
  if (const auto after = gaps_.lower_bound(begin); after != gaps_.begin()) {
    const auto [offset, bytes] = *std::prev(after);
    if (offset + bytes == begin) begin -= remove_gap(offset);
  }
  add_gap(begin, end - begin);
}

void MemoryPlanner::finish(vm::Function& function) const {
  std::get<vm::op::LoadInteger>(function.code[arena_size_position_]).value = arena_bytes_;
}

}  // namespace ingot::codegen
