#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ingot::stand_in {

/// Finds races in global memory during one launch. Threads are numbered through their block.
///
/// Two threads race if they touch the same bytes, one of them writes, and they are of different blocks or
/// have no barrier of their block between. Two atomic updates do not race, and nor do two stores of the same
/// value.
class GlobalRaces {
 public:
  enum class Access : uint8_t { Read, Write, WriteOfSameValue, Atomic };

  /// Every store of the kernel covers whole cells of this many bytes.
  explicit GlobalRaces(uint32_t cell_bytes);

  void start_block() { started_at_ = barrier_at_ = ++clock_; }
  void block_barrier() { barrier_at_ = ++clock_; }
  void check(int thread, uint64_t address, uint32_t bytes, Access access);

 private:
  static constexpr uint16_t kSeveral = 0xffff;
  static constexpr int kPageBits = 10;

  /// Of all accesses of one kind, the one that the fewest threads are sure to come after. None has time 0.
  struct Touch {
    uint32_t time = 0;
    uint16_t thread = 0;
    bool is_atomic = false;
  };
  struct Cell {
    Touch write;
    Touch read;
  };

  Cell& cell_at(uint64_t number);
  bool is_ordered(const Touch& touch, int thread) const;
  void require_order(const Touch& touch, int thread, uint64_t address, const char* verb) const;
  void note(Touch& touch, int thread) const;

  int cell_shift_;
  std::unordered_map<uint64_t, std::vector<Cell>> pages_;
  uint64_t last_page_ = 0;
  Cell* last_cells_ = nullptr;
  uint32_t clock_ = 0;
  uint32_t started_at_ = 0;
  uint32_t barrier_at_ = 0;
};

}  // namespace ingot::stand_in
