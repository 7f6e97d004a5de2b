#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/core/device.h"

namespace ingot::runtime {

class Enclosure;

/// All of a buffer that a kernel has a right to.
struct BufferExtent {
  std::byte* data;
  int64_t bytes;
  bool is_writable;
};

/// A slow way to launch CPU kernels, which catches one that strays by a single byte.
///
/// Buffers lie side by side in an arena, an artifact or the caller's memory, where no page can be put between
/// them. So the kernel runs on copies, twice: first with each buffer and each thread's scratch just after an
/// inaccessible page, and then just before one. What it wrote the second time is copied back.
///
/// It handles SIGSEGV while the kernel runs, so a process makes one such launch at a time.
class GuardPages {
 public:
  /// Whether $INGOT_GUARD_PAGES is set, to other than "" or "0".
  static bool are_wanted();

  /// The device is the host's, and must outlive this.
  explicit GuardPages(Device& device);
  ~GuardPages();

  /// As `Device::launch`, with an extent for each of the call's buffers. Throws an InternalError, with `name`
  /// in it, if the kernel touches memory next to them or changes one that is not writable.
  int32_t launch(KernelCall call, std::span<const BufferExtent> buffers, std::string_view name);

 private:
  /// Buffers that overlap, as when a kernel works in place, stay so in one copy.
  struct Group {
    BufferExtent extent;
    size_t first_buffer;
  };

  void find_groups(std::span<const BufferExtent> buffers);
  void place(std::span<const BufferExtent> buffers, size_t scratch_bytes, bool at_end);
  int32_t run_watched(const KernelCall& call, std::string_view name);
  void copy_back(std::string_view name) const;

  Device& device_;
  std::vector<Group> groups_;
  /// One for each group, then one for each thread's scratch, then any that earlier launches needed.
  std::vector<Enclosure> enclosures_;
  std::vector<void*> addresses_;
  std::vector<void*> scratch_;
};

}  // namespace ingot::runtime
