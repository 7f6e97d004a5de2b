#include <algorithm>
#include <bit>
#include <cstdlib>

#include "runtime/core/storage.h"
#include "runtime/cuda/queue.h"

namespace ingot::runtime {
namespace {

/// The status word holds a launch's site above these bits, and the failure's code in them.
constexpr int kCodeBits = 32;

class CudaDevice final : public Device {
 public:
  CudaDevice(cuda::Context& context, bool replays) : context_(context), queue_(context, replays) {
    clear_status();
  }

  Location location() const override { return context_.location(); }

  std::shared_ptr<std::byte> allocate(size_t bytes) override { return context_.allocate(bytes); }

  void copy(void* destination, const void* source, size_t bytes, CopyDirection direction) override {
    if (bytes == 0) return;
    if (direction != CopyDirection::WithinDevice) {
      queue_.wait();
      return context_.copy(destination, source, bytes, direction, queue_.stream());
    }
    const size_t distance = std::abs(std::bit_cast<int64_t>(destination) - std::bit_cast<int64_t>(source));
    if (distance == 0) return;
    // The driver's copy is not defined for ranges that overlap.
    if (distance < bytes) {
      void* detour = detour_.reserve(*this, bytes);
      queue_.add_copy(detour, source, bytes);
      source = detour;
    }
    queue_.add_copy(destination, source, bytes);
  }

  void copy_rows(const RowCopy& rows) override {
    constexpr size_t kLargestPitch = (size_t{1} << 31) - 1;
    if (rows.rows == 0 || rows.row_bytes == 0) return;
    if (std::max(rows.source_pitch, rows.destination_pitch) > kLargestPitch) return Device::copy_rows(rows);
    queue_.add_row_copy(rows);
  }

  int32_t launch(const KernelCall& call) override {
    const auto& kernel = *static_cast<const cuda::Kernel*>(call.kernel);
    arguments_.clear();
    for (void* buffer : call.buffers) arguments_.push_back(std::bit_cast<int64_t>(buffer));
    arguments_.insert(arguments_.end(), call.scalars.begin(), call.scalars.end());
    if (!kernel.product) {
      if (call.tasks > cuda::kMostTasks)
        throw Error("a kernel needs {} blocks of threads, and a GPU runs at most {}", call.tasks,
                    cuda::kMostTasks);
      arguments_.insert(arguments_.end(),
                        {std::bit_cast<int64_t>(status_.get()), int64_t{call.site} << kCodeBits});
    }
    may_have_failed_ |= kernel.may_fail;
    queue_.add_launch(kernel, call.tasks, arguments_);
    return 0;
  }

  void synchronize() override { queue_.wait(); }

  std::optional<KernelFailure> take_failure() override {
    if (!may_have_failed_) return std::nullopt;
    uint64_t status = 0;
    copy(&status, status_.get(), sizeof status, CopyDirection::ToHost);
    may_have_failed_ = false;
    if (status == 0) return std::nullopt;
    clear_status();
    return KernelFailure{static_cast<uint32_t>(status >> kCodeBits), static_cast<int32_t>(status)};
  }

  void record_time() override { queue_.add_event(); }
  std::vector<double> take_times() override { return queue_.take_times(); }
  std::optional<double> take_busy_seconds() override { return queue_.take_busy_seconds(); }

  int threads() const override { return 1; }

 private:
  void clear_status() {
    constexpr uint64_t kClear = 0;
    copy(status_.get(), &kClear, sizeof kClear, CopyDirection::ToDevice);
  }

  cuda::Context& context_;
  std::shared_ptr<std::byte> status_ = context_.allocate(sizeof(uint64_t));
  bool may_have_failed_ = false;
  Storage detour_;
  std::vector<int64_t> arguments_;
  /// Last, so that it waits for its work before the memory above is dropped.
  cuda::Queue queue_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int gpu, bool replays) {
  return std::make_unique<CudaDevice>(cuda::Context::of(gpu), replays);
}

}  // namespace ingot::runtime
