#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/cpu/shares.h"

namespace ingot::runtime {

/// Threads for loops that may last only microseconds. One caller at a time, who works as thread 0. Idle
/// workers spin for a while, then sleep.
///
/// Threads do not survive a fork, so in a child the first loop starts new workers.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  /// `threads` counts the caller. 0 means `available_cpus()`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(thread, begin, end)` on ranges that are not empty and together cover [0, tasks) once.
  /// `body` must not throw.
  template <typename Body>
  void parallel_for(int64_t tasks, const Body& body) {
    if (tasks <= 0) return;
    if (tasks == 1 || size_ == 1) return body(0, int64_t{0}, tasks);
    share_out(tasks, LoopBody(&body));
  }

 private:
  struct Worker;

  void share_out(int64_t tasks, LoopBody body);
  bool wait_for_work(int thread);
  void serve(int thread);
  int start_workers();
  void stop_workers();

  // Workers read these all the time and they hardly ever change, so they have their lines to themselves.
  alignas(kApart) std::atomic<uint32_t> state_ = 0;
  int size_;
  std::unique_ptr<Worker[]> workers_;

  Shares shares_;
  int started_ = 1;
  uint32_t generation_ = 0;  // That of the process in which the workers live.
};

}  // namespace ingot::runtime
