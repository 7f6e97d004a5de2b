#include <chrono>
#include <cstring>
#include <mutex>

#include "runtime/core/device.h"
#include "runtime/core/kernel.h"
#include "runtime/core/storage.h"
#include "runtime/cpu/borrowed_threads.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/stopwatch.h"

namespace ingot::runtime {
namespace {

/// Keeps the failure of the earliest tasks, so that a message does not depend on the number of threads.
class FirstFailure {
 public:
  void report(int64_t task, int32_t code) {
    const std::lock_guard lock(mutex_);
    if (code_ == 0 || task < task_) {
      task_ = task;
      code_ = code;
    }
  }

  int32_t code() const { return code_; }

 private:
  std::mutex mutex_;
  int64_t task_ = 0;
  int32_t code_ = 0;
};

/// Every call has finished its work when it returns.
template <typename Threads>
class CpuDevice final : public Device {
 public:
  template <typename Source>
  explicit CpuDevice(Source threads) : pool_(std::move(threads)) {}

  Location location() const override { return Location::host(); }

  std::shared_ptr<std::byte> allocate(size_t bytes) override { return allocate_host(bytes); }

  void copy(void* destination, const void* source, size_t bytes, CopyDirection) override {
    std::memmove(destination, source, bytes);
  }

  int32_t launch(const KernelCall& call) override {
    void* const* scratch = call.scratch.empty() ? reserve_scratch(call.scratch_bytes) : call.scratch.data();
    FirstFailure failure;
    // Captured by value, so that a worker finds it all in one cache line.
    const auto body = [kernel = reinterpret_cast<KernelFunction>(call.kernel), buffers = call.buffers.data(),
                       scalars = call.scalars.data(), scratch,
                       &failure](int thread, int64_t begin, int64_t end) {
      const int32_t code = kernel(buffers, scalars, scratch[thread], begin, end);
      if (code != 0) failure.report(begin, code);
    };
    if (call.thread_spans.empty()) {
      pool_.parallel_for(call.tasks, body);
    } else {
      run_traced(call, body);
    }
    return failure.code();
  }

  void release_scratch() override {
    for (Storage& scratch : scratch_) scratch = {};
  }

  void synchronize() override {}

  void record_time() override { times_.push_back(std::chrono::steady_clock::now()); }

  std::vector<double> take_times() override {
    std::vector<double> seconds;
    seconds.reserve(times_.size());
    for (const auto time : times_) seconds.push_back(std::chrono::duration<double>(time - times_[0]).count());
    times_.clear();
    return seconds;
  }

  int threads() const override { return pool_.size(); }

 private:
  void* const* reserve_scratch(size_t bytes) {
    scratch_.resize(pool_.size());
    scratch_addresses_.resize(pool_.size());
    for (size_t thread = 0; thread < scratch_.size(); ++thread) {
      // Written only if it changes, so that the line stays in the workers' caches.
      void* block = scratch_[thread].reserve(*this, bytes);
      if (scratch_addresses_[thread] != block) scratch_addresses_[thread] = block;
    }
    return scratch_addresses_.data();
  }

  template <typename Body>
  void run_traced(const KernelCall& call, const Body& body) {
    const Stopwatch launch;
    pool_.parallel_for(call.tasks, [&](int thread, int64_t begin, int64_t end) {
      ThreadSpan& span = call.thread_spans[thread];
      if (span.tasks == 0) span.begin = launch.seconds();
      body(thread, begin, end);
      span.end = launch.seconds();
      span.tasks += end - begin;
    });
  }

  Threads pool_;
  std::vector<Storage> scratch_;  // One for each thread.
  std::vector<void*> scratch_addresses_;
  std::vector<std::chrono::steady_clock::time_point> times_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(int threads) {
  return std::make_unique<CpuDevice<ThreadPool>>(threads);
}

std::unique_ptr<Device> make_cpu_device(ThreadLender lender) {
  return std::make_unique<CpuDevice<BorrowedThreads>>(std::move(lender));
}

}  // namespace ingot::runtime
