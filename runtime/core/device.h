#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/core/thread_lender.h"

namespace ingot::runtime {

/// Machine code that has been loaded. It serves all the Devices of one location.
class Module {
 public:
  virtual ~Module() = default;

  /// What `KernelCall::kernel` takes. Throws an Error if the code has no such symbol.
  virtual void* find_kernel(const std::string& symbol) const = 0;
};

/// When a host thread began its first task of a launch and ended its last, in seconds since the launch.
struct ThreadSpan {
  double begin = 0;
  double end = 0;
  int64_t tasks = 0;
};

/// See runtime/core/kernel.h and runtime/cuda/code.h for what a kernel makes of these.
struct KernelCall {
  void* kernel;
  int64_t tasks;
  size_t scratch_bytes;
  std::span<void* const> buffers;
  std::span<const int64_t> scalars;
  /// None, or one zeroed span for each thread, which a device that runs tasks on the host fills in.
  std::span<ThreadSpan> thread_spans;
  /// The caller's name for the launch, which comes back with a failure that is found only later.
  uint32_t site = 0;
  /// None, or a block for each thread, which a device that runs tasks on the host uses as its scratch.
  std::span<void* const> scratch;
};

struct KernelFailure {
  uint32_t site;
  int32_t code;
};

enum class CopyDirection : uint8_t { ToDevice, ToHost, WithinDevice };

/// Runs of bytes that are evenly spaced on both sides, and do not overlap. A pitch is from the start of one
/// to that of the next.
struct RowCopy {
  void* destination;
  size_t destination_pitch;
  const void* source;
  size_t source_pitch;
  size_t row_bytes;
  size_t rows;
};

/// A queue of work on one processor, for one caller at a time. Work runs in the order given, but may still be
/// running when a call returns.
class Device {
 public:
  virtual ~Device() = default;

  /// Where its memory is.
  virtual Location location() const = 0;
  /// Uninitialised, aligned to 64 bytes and readable for at least as many. It may outlive the device, but
  /// must not be dropped until the work that uses it has finished. Throws an Error if there is no room.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  /// The host's side of a copy is done with on return. The ranges may overlap.
  virtual void copy(void* destination, const void* source, size_t bytes, CopyDirection direction) = 0;
  /// Within the device's memory.
  virtual void copy_rows(const RowCopy& rows) {
    for (size_t row = 0; row < rows.rows; ++row) {
      copy(static_cast<std::byte*>(rows.destination) + row * rows.destination_pitch,
           static_cast<const std::byte*>(rows.source) + row * rows.source_pitch, rows.row_bytes,
           CopyDirection::WithinDevice);
    }
  }

  /// Returns 0, or the failure of the first task that failed. A device that does not wait always returns 0.
  virtual int32_t launch(const KernelCall& call) = 0;
  /// Frees the memory that launches keep for their scratch.
  virtual void release_scratch() {}
  /// Waits for all work so far.
  virtual void synchronize() = 0;
  /// For such a device: the first failure since the last call, among all launches so far.
  virtual std::optional<KernelFailure> take_failure() { return std::nullopt; }

  /// Notes the time at which the queue gets here.
  virtual void record_time() = 0;
  /// Waits for the times noted since the last call, and returns them in seconds from the first.
  virtual std::vector<double> take_times() = 0;
  /// If it has a clock of its own: its time over the work that has been waited for since the last call.
  virtual std::optional<double> take_busy_seconds() { return std::nullopt; }

  /// The host threads that it uses.
  virtual int threads() const = 0;
};

/// `threads` counts the caller; 0 means `available_cpus()`.
std::unique_ptr<Device> make_cpu_device(int threads);
/// One that starts no thread of its own. Its number of threads may grow between launches.
std::unique_ptr<Device> make_cpu_device(ThreadLender lender);
/// A stream of its own on a GPU. With `replays`, work that repeats becomes a CUDA graph. Throws an Error if
/// there is no driver or no such GPU.
std::unique_ptr<Device> make_cuda_device(int gpu, bool replays);

}  // namespace ingot::runtime
