#include "tests/cuda/stand_in/machine/shared_memory.h"

#include <cstring>

#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {
namespace {

bool share_a_warp(unsigned thread, unsigned other) { return thread / kWarpSize == other / kWarpSize; }

}  // namespace

SharedMemory::SharedMemory(const Kernel& kernel, uint64_t dynamic_bytes)
    : cell_shift_(std::countr_zero(kernel.shared_cell_bytes)),
      data_(kernel.shared.end() + dynamic_bytes),
      cells_(data_.size() >> cell_shift_) {
  std::vector<Region> variables = kernel.shared.variables;
  variables.back().bytes = dynamic_bytes;
  for (const auto [start, bytes] : variables) {
    for (uint64_t cell = start >> cell_shift_; cell < (start + bytes) >> cell_shift_; ++cell)
      cells_[cell].is_in_bounds = true;
  }
}

inline std::span<SharedMemory::Cell> SharedMemory::cells(uint64_t address, uint32_t bytes) {
  const uint64_t first = address >> cell_shift_;
  const uint64_t count = bytes >> cell_shift_;
  if (first >= cells_.size() || count > cells_.size() - first || !cells_[first].is_in_bounds ||
      !cells_[first + count - 1].is_in_bounds) {
    stop(Status::IllegalAddress, "out of bounds: {} bytes at {:#x} are in no variable of shared memory",
         bytes, address);
  }
  return {&cells_[first], count};
}

inline bool SharedMemory::is_ordered(int thread, int other, uint32_t time) const {
  return time < barrier_at_ || thread == other ||
         (share_a_warp(thread, other) && time < warp_barrier_at_[thread / kWarpSize]);
}

inline void SharedMemory::check_written(const Cell& cell) const {
  if (cell.written_at < started_at_)
    stop(Status::LaunchFailed, "read of unwritten memory, at {:#x} of shared memory", address_of(cell));
}

inline void SharedMemory::check_writer(int thread, const Cell& cell) const {
  if (cell.writing == Writing::InFlight && cell.written_at >= started_at_) {
    stop(Status::LaunchFailed, "shared-memory race at {:#x}: thread {} has not waited for its cp.async",
         address_of(cell), cell.writer);
  }
  if (!is_ordered(thread, cell.writer, cell.written_at)) {
    stop(Status::LaunchFailed, "shared-memory race at {:#x}: thread {} wrote it, with no barrier since",
         address_of(cell), cell.writer);
  }
}

inline void SharedMemory::record_write(int thread, Cell& cell, Writing writing) {
  for (const int reader : cell.readers) {
    if (!is_ordered(thread, reader, cell.read_at)) {
      stop(Status::LaunchFailed, "shared-memory race at {:#x}: thread {} read it, with no barrier since",
           address_of(cell), reader);
    }
  }
  cell.writer = thread;
  cell.written_at = clock_;
  cell.writing = writing;
}

const std::byte* SharedMemory::read(int thread, uint64_t address, uint32_t bytes) {
  if (banks) banks->note(thread % kWarpSize, address, bytes);
  for (Cell& cell : cells(address, bytes)) {
    check_written(cell);
    check_writer(thread, cell);
    auto& [first, second] = cell.readers;
    if (is_ordered(thread, first, cell.read_at) && is_ordered(thread, second, cell.read_at)) {
      first = second = thread;
    } else if (thread != first && share_a_warp(first, second)) {
      second = thread;
    }
    cell.read_at = clock_;
  }
  return &data_[address];
}

void SharedMemory::write(int thread, uint64_t address, uint32_t bytes, const std::byte* data) {
  if (banks) banks->note(thread % kWarpSize, address, bytes);
  const std::span<Cell> touched = cells(address, bytes);
  const bool is_same = std::memcmp(&data_[address], data, bytes) == 0;
  for (Cell& cell : touched) {
    if (!is_same || cell.writing != Writing::Plain) check_writer(thread, cell);
    record_write(thread, cell, Writing::Plain);
  }
  std::memcpy(&data_[address], data, bytes);
}

std::byte* SharedMemory::update(int thread, uint64_t address, uint32_t bytes) {
  for (Cell& cell : cells(address, bytes)) {
    check_written(cell);
    if (cell.writing != Writing::Atomic) check_writer(thread, cell);
    record_write(thread, cell, Writing::Atomic);
  }
  return &data_[address];
}

void SharedMemory::start_copy(int thread, uint64_t address, uint32_t bytes, const std::byte* data) {
  if (banks) banks->note(thread % kWarpSize, address, bytes);
  for (Cell& cell : cells(address, bytes)) {
    check_writer(thread, cell);
    record_write(thread, cell, Writing::InFlight);
  }
  std::memcpy(&data_[address], data, bytes);
}

void SharedMemory::finish_copy(uint64_t address, uint32_t bytes) {
  for (Cell& cell : cells(address, bytes)) {
    cell.written_at = clock_;
    cell.writing = Writing::Plain;
  }
}

}  // namespace ingot::stand_in
