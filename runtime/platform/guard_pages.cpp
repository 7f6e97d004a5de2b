#include "runtime/platform/guard_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>

#include "runtime/core/kernel.h"
#include "runtime/platform/memory.h"

namespace ingot::runtime {

/// Accessible memory between two fences.
class Enclosure {
 public:
  /// Makes `contents` a stretch of memory that touches one of the fences.
  std::byte* place(size_t bytes, bool at_end) {
    if (!space_ || bytes > room_) {
      space_.reset();
      room_ = round_up(bytes, kLargestPageBytes);
      std::shared_ptr<std::byte> space = reserve_address_space(length());
      if (!space || mprotect(space.get() + kFenceBytes, room_, PROT_READ | PROT_WRITE) != 0)
        throw Error("out of memory: cannot put {} bytes between guard pages", bytes);
      space_ = std::move(space);
    }
    contents_ = {space_.get() + kFenceBytes + (at_end ? room_ - bytes : 0), bytes};
    return contents_.data();
  }

  std::span<std::byte> contents() const { return contents_; }

  /// Its fences count too.
  bool contains(const std::byte* address) const {
    return space_ && address >= space_.get() && address < space_.get() + length();
  }

  bool remove_fences() const { return mprotect(space_.get(), length(), PROT_READ | PROT_WRITE) == 0; }

 private:
  /// Wide enough that an access some rows too far does not jump over it.
  static constexpr size_t kFenceBytes = size_t{1} << 20;
  static constexpr size_t kLargestPageBytes = size_t{64} << 10;

  size_t length() const { return kFenceBytes + room_ + kFenceBytes; }

  std::shared_ptr<std::byte> space_;
  size_t room_ = 0;
  std::span<std::byte> contents_;
};

namespace {

/// While it exists, an access to a fence is noted and then let through. So the kernel comes to its end, and
/// the fault can be thrown like any other bug.
class FaultWatch {
 public:
  explicit FaultWatch(std::span<const Enclosure> enclosures) : enclosures_(enclosures) {
    current_ = this;
    struct sigaction action{};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_);
  }
  ~FaultWatch() { sigaction(SIGSEGV, &previous_, nullptr); }

  /// Null if no fence was touched.
  const std::byte* first_stray() const { return first_stray_; }

 private:
  static void on_fault(int, siginfo_t* fault, void*) {
    const auto* address = static_cast<const std::byte*>(fault->si_addr);
    for (const Enclosure& enclosure : current_->enclosures_) {
      if (!enclosure.contains(address) || !enclosure.remove_fences()) continue;
      const std::byte* none = nullptr;
      current_->first_stray_.compare_exchange_strong(none, address);
      return;
    }
    sigaction(SIGSEGV, &current_->previous_, nullptr);  // The access is tried again, and crashes as usual.
  }

  static inline std::mutex mutex_;
  static inline FaultWatch* current_ = nullptr;

  const std::lock_guard<std::mutex> turn_{mutex_};
  std::span<const Enclosure> enclosures_;
  struct sigaction previous_{};
  std::atomic<const std::byte*> first_stray_ = nullptr;
};

}  // namespace

bool GuardPages::are_wanted() {
  const char* setting = secure_getenv("INGOT_GUARD_PAGES");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

GuardPages::GuardPages(Device& device) : device_(device) {}
GuardPages::~GuardPages() = default;

int32_t GuardPages::launch(KernelCall call, std::span<const BufferExtent> buffers, std::string_view name) {
  find_groups(buffers);
  addresses_.resize(buffers.size());
  call.buffers = addresses_;

  KernelCall rehearsal = call;
  rehearsal.thread_spans = {};
  place(buffers, call.scratch_bytes, false);
  rehearsal.scratch = scratch_;
  run_watched(rehearsal, name);

  place(buffers, call.scratch_bytes, true);
  call.scratch = scratch_;
  const int32_t failure = run_watched(call, name);
  copy_back(name);
  return failure;
}

void GuardPages::find_groups(std::span<const BufferExtent> buffers) {
  groups_.clear();
  for (size_t index = 0; index < buffers.size(); ++index) {
    groups_.push_back({buffers[index], index});
    if (buffers[index].bytes == 0) groups_.back().extent.bytes = kEmptyBufferBytes;
  }
  std::ranges::sort(groups_, {}, [](const Group& group) { return group.extent.data; });
  for (size_t next = 1; next < groups_.size();) {
    BufferExtent& earlier = groups_[next - 1].extent;
    const BufferExtent& later = groups_[next].extent;
    if (later.data >= earlier.data + earlier.bytes) {
      ++next;
      continue;
    }
    earlier.bytes = std::max<int64_t>(earlier.bytes, later.data + later.bytes - earlier.data);
    earlier.is_writable |= later.is_writable;
    groups_.erase(groups_.begin() + static_cast<ptrdiff_t>(next));
  }
}

void GuardPages::place(std::span<const BufferExtent> buffers, size_t scratch_bytes, bool at_end) {
  scratch_.resize(device_.threads());
  enclosures_.resize(std::max(enclosures_.size(), groups_.size() + scratch_.size()));
  for (size_t group = 0; group < groups_.size(); ++group) {
    const BufferExtent& original = groups_[group].extent;
    std::byte* copy = enclosures_[group].place(original.bytes, at_end);
    std::memcpy(copy, original.data, original.bytes);
    for (size_t index = 0; index < buffers.size(); ++index) {
      const std::byte* data = buffers[index].data;
      if (data >= original.data && data < original.data + original.bytes)
        addresses_[index] = copy + (data - original.data);
    }
  }
  for (size_t thread = 0; thread < scratch_.size(); ++thread)
    scratch_[thread] =
        enclosures_[groups_.size() + thread].place(round_up(scratch_bytes, kAlignment), at_end);
}

int32_t GuardPages::run_watched(const KernelCall& call, std::string_view name) {
  const FaultWatch watch(std::span(enclosures_).first(groups_.size() + scratch_.size()));
  const int32_t failure = device_.launch(call);
  const std::byte* stray = watch.first_stray();
  if (stray == nullptr) return failure;

  const auto holds_stray = [&](const Enclosure& enclosure) { return enclosure.contains(stray); };
  const size_t index = std::ranges::find_if(enclosures_, holds_stray) - enclosures_.begin();
  const std::span<const std::byte> contents = enclosures_[index].contents();
  enclosures_.clear();  // Some have lost their fences.
  INGOT_BUG("guard pages: kernel \"{}\" touched byte {} of its {}, which has {} bytes", name,
            stray - contents.data(),
            index < groups_.size() ? fmt::format("buffer {}", groups_[index].first_buffer) : "scratch",
            contents.size());
}

void GuardPages::copy_back(std::string_view name) const {
  for (size_t group = 0; group < groups_.size(); ++group) {
    const BufferExtent& original = groups_[group].extent;
    const std::byte* copy = enclosures_[group].contents().data();
    if (original.is_writable) {
      std::memcpy(original.data, copy, original.bytes);
    } else if (std::memcmp(original.data, copy, original.bytes) != 0) {
      INGOT_BUG("guard pages: kernel \"{}\" wrote to its buffer {}, which is only for reading", name,
                groups_[group].first_buffer);
    }
  }
}

}  // namespace ingot::runtime
