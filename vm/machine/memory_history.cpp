#include "vm/machine/memory_history.h"

#include <algorithm>
#include <functional>

namespace ingot::vm {
namespace {

/// Less than this is not worth the page faults of taking it again.
constexpr size_t kNegligibleBytes = size_t{16} << 20;

}  // namespace

bool MemoryHistory::note_run(size_t bytes) {
  recent_[runs_++ % recent_.size()] = bytes;
  held_bytes_ = std::max(held_bytes_, bytes);
  if (runs_ == 1 || held_bytes_ <= kNegligibleBytes) return false;
  if (held_bytes_ <= 2 * usual_bytes() + kNegligibleBytes) return false;
  held_bytes_ = 0;
  return true;
}

size_t MemoryHistory::usual_bytes() const {
  std::array<size_t, 2> largest{};
  std::ranges::partial_sort_copy(recent_, largest, std::greater());
  return largest[1];
}

}  // namespace ingot::vm
