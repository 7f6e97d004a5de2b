#pragma once

#include <array>
#include <cstddef>

namespace ingot::vm {

/// Tells a machine when it holds far more memory than its runs usually need. A need is usual if two of the
/// last few runs had it, so one large run keeps nothing, and large runs that recur are not paid for each
/// time.
class MemoryHistory {
 public:
  /// Notes what a run has needed. If this returns true, the machine is to give back all that it holds.
  [[nodiscard]] bool note_run(size_t bytes);

 private:
  size_t usual_bytes() const;

  std::array<size_t, 8> recent_{};
  size_t runs_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace ingot::vm
