#include "tests/cuda/stand_in/machine/global_races.h"

#include <bit>

#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {

GlobalRaces::GlobalRaces(uint32_t cell_bytes) : cell_shift_(std::countr_zero(cell_bytes)) {}

inline GlobalRaces::Cell& GlobalRaces::cell_at(uint64_t number) {
  if (last_cells_ == nullptr || number >> kPageBits != last_page_) {
    last_page_ = number >> kPageBits;
    last_cells_ = pages_.try_emplace(last_page_, size_t{1} << kPageBits).first->second.data();
  }
  return last_cells_[number & ((1 << kPageBits) - 1)];
}

inline bool GlobalRaces::is_ordered(const Touch& touch, int thread) const {
  return touch.time == 0 ||
         (touch.time >= started_at_ && (touch.time < barrier_at_ || touch.thread == thread));
}

inline void GlobalRaces::require_order(const Touch& touch, int thread, uint64_t address,
                                       const char* verb) const {
  if (is_ordered(touch, thread)) return;
  stop(Status::LaunchFailed, "global-memory race at {:#x}: {} {} it{}", address,
       touch.time < started_at_ ? "another block" : "another thread", verb,
       touch.time < started_at_ ? "" : ", with no barrier since");
}

inline void GlobalRaces::note(Touch& touch, int thread) const {
  if (is_ordered(touch, thread)) {
    touch = {clock_, static_cast<uint16_t>(thread)};
  } else {
    touch.thread = kSeveral;
  }
}

void GlobalRaces::check(int thread, uint64_t address, uint32_t bytes, Access access) {
  for (uint64_t number = address >> cell_shift_; number <= (address + bytes - 1) >> cell_shift_; ++number) {
    auto& [write, read] = cell_at(number);
    const bool is_atomic = access == Access::Atomic;
    const bool may_join = write.is_atomic ? is_atomic : access == Access::WriteOfSameValue;
    if (!may_join) require_order(write, thread, address, "wrote");
    if (access == Access::Read) {
      note(read, thread);
      continue;
    }
    require_order(read, thread, address, "read");
    note(write, thread);
    write.is_atomic = is_atomic;
  }
}

}  // namespace ingot::stand_in
