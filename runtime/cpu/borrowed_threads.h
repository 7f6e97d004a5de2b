#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/core/thread_lender.h"
#include "runtime/cpu/shares.h"

namespace ingot::runtime {

/// Stands in for a ThreadPool where the host program has one of its own, so that two do not spin against each
/// other.
///
/// The lender need not say how many threads it has. Each loop invites as many as there are CPUs. One that
/// comes for the first time is given a number, and works from the next loop on.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(ThreadLender lender);

  /// The threads that the next loop may use, the caller's included.
  int size() const { return size_; }

  /// As `ThreadPool::parallel_for`.
  template <typename Body>
  void parallel_for(int64_t tasks, const Body& body) {
    if (tasks <= 0) return;
    if (tasks == 1) return body(0, int64_t{0}, tasks);
    share_out(tasks, LoopBody(&body));
  }

 private:
  void share_out(int64_t tasks, LoopBody body);
  /// The calling thread's. It is not below `size()` for one that is new, or that finds none left.
  int take_number();

  ThreadLender lender_;
  /// By number. The first is the caller's, and none follows one that is not taken.
  std::vector<std::atomic<std::thread::id>> threads_;
  int size_ = 1;
  std::unique_ptr<Shares> shares_;
};

}  // namespace ingot::runtime
