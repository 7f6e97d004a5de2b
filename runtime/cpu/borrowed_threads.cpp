#include "runtime/cpu/borrowed_threads.h"

#include "runtime/cpu/cpu_count.h"

namespace ingot::runtime {

BorrowedThreads::BorrowedThreads(ThreadLender lender)
    : lender_(std::move(lender)), threads_(available_cpus()) {}

int BorrowedThreads::take_number() {
  const std::thread::id self = std::this_thread::get_id();
  int number = 0;
  for (; number < std::ssize(threads_); ++number) {
    std::thread::id holder = threads_[number].load(std::memory_order_relaxed);
    if (holder == self) break;
    if (holder == std::thread::id() && threads_[number].compare_exchange_strong(holder, self)) break;
  }
  return number;
}

void BorrowedThreads::share_out(int64_t tasks, LoopBody body) {
  if (threads_[0].load(std::memory_order_relaxed) != std::this_thread::get_id())
    threads_[0] = std::this_thread::get_id();
  if (shares_) shares_->deal(tasks, body);

  std::atomic<bool> is_all_taken = false;
  const auto take_part = [&] {
    const int number = take_number();
    if (number >= size_ || is_all_taken.load(std::memory_order_relaxed)) return;
    if (shares_) {
      shares_->work(number);
    } else {
      body(0, 0, tasks);
    }
    is_all_taken.store(true, std::memory_order_relaxed);
  };
  using Step = decltype(take_part);
  lender_(
      threads_.size(), [](void* step, size_t) { (*static_cast<Step*>(step))(); },
      const_cast<void*>(static_cast<const void*>(&take_part)));
  take_part();  // The steps may all have gone to threads that are new.

  int size = size_;
  while (size < std::ssize(threads_) && threads_[size].load() != std::thread::id()) ++size;
  if (size == size_) return;
  shares_ = std::make_unique<Shares>(size);
  size_ = size;
}

}  // namespace ingot::runtime
