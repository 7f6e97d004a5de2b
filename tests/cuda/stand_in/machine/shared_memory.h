#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tests/cuda/stand_in/machine/banks.h"
#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

/// The shared memory of a block. Threads are numbered through the block.
///
/// Two threads race if they touch the same bytes, one of them writes, and no barrier lies between: one of the
/// block, or of the warp if they share one. That does not depend on the order in which the threads happen to
/// run here. Two atomic updates do not race, and nor do two stores of the same value.
class SharedMemory {
 public:
  SharedMemory(const Kernel& kernel, uint64_t dynamic_bytes);

  /// Makes everything unwritten.
  void start_block() { started_at_ = barrier_at_ = ++clock_; }
  void block_barrier() { barrier_at_ = ++clock_; }
  void warp_barrier(int warp) { warp_barrier_at_[warp] = ++clock_; }

  const std::byte* read(int thread, uint64_t address, uint32_t bytes);
  void write(int thread, uint64_t address, uint32_t bytes, const std::byte* data);
  /// For an atomic operation.
  std::byte* update(int thread, uint64_t address, uint32_t bytes);

  /// From the start of an asynchronous copy to its end, not even its own thread may touch the destination.
  void start_copy(int thread, uint64_t address, uint32_t bytes, const std::byte* data);
  void finish_copy(uint64_t address, uint32_t bytes);

  /// Set if conflicts are to be counted.
  std::optional<Banks> banks;

 private:
  enum class Writing : uint8_t { Plain, Atomic, InFlight };

  struct Cell {
    uint32_t written_at = 0;
    uint32_t read_at = 0;
    uint16_t writer = 0;
    /// Two of the readers since the last barrier: different ones, and of different warps, if there are such.
    std::array<uint16_t, 2> readers{};
    Writing writing = Writing::Plain;
    bool is_in_bounds = false;
  };

  std::span<Cell> cells(uint64_t address, uint32_t bytes);
  /// Whether what `other` did at `time` is sure to come before what `thread` does now.
  bool is_ordered(int thread, int other, uint32_t time) const;
  void check_written(const Cell& cell) const;
  void check_writer(int thread, const Cell& cell) const;
  void record_write(int thread, Cell& cell, Writing writing);
  uint64_t address_of(const Cell& cell) const { return (&cell - cells_.data()) << cell_shift_; }

  int cell_shift_;
  std::vector<std::byte> data_;
  std::vector<Cell> cells_;
  uint32_t clock_ = 0;
  uint32_t started_at_ = 0;
  uint32_t barrier_at_ = 0;
  std::array<uint32_t, 32> warp_barrier_at_{};
};

}  // namespace ingot::stand_in
