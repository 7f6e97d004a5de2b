#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ingot::stand_in {

/// Counts the bank conflicts of shared memory, which has 32 banks of 4 bytes. A warp's access is served in
/// phases of 128 bytes: all lanes at once, or half or a quarter of them if each takes 8 or 16 bytes. Each
/// further word that a phase needs of its busiest bank is a conflict.
class Banks {
 public:
  void note(int lane, uint64_t address, uint32_t bytes);
  void end_instruction() {
    if (!words_.empty()) count();
  }

  uint64_t phases = 0;
  uint64_t conflicts = 0;

 private:
  void count();

  /// Each with its phase.
  std::vector<std::pair<uint32_t, uint64_t>> words_;
};

}  // namespace ingot::stand_in
