#include "runtime/cpu/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/kernel.h"
#include "runtime/cpu/cpu_count.h"
#include "runtime/platform/stopwatch.h"

namespace ingot::runtime {
namespace {

/// Long enough to bridge a model's serial kernels and the gap between two runs, since waking a thread costs
/// as much as several small kernels.
constexpr double kSpinMilliseconds = 2;

// The word that workers sleep on holds two flags and a count of wake-ups. The count stops a worker that was
// held up on its way to sleep from missing one.
constexpr uint32_t kSomeAsleep = 1;
constexpr uint32_t kStopping = 2;
constexpr uint32_t kOneWakeUp = 4;

void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

/// How many forks lie between this process and the one that made the first pool. Unlike getpid(), it is cheap
/// enough to ask before every loop.
uint32_t process_generation() {
  static uint32_t generation = 0;  // Written only in a new child, which has one thread.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

/// Polls `is_ready` for some tens of microseconds. If that fails it offers the core to other threads, since
/// with more threads than cores the one that we wait for may need it.
template <typename Condition>
bool spin_briefly(const Condition& is_ready) {
  for (int poll = 0; poll < 1024; ++poll) {
    if (is_ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");  // `yield` does nothing on most cores.
#endif
  }
  sched_yield();
  return false;
}

int checked_size(int threads) {
  constexpr int kMost = ThreadPool::kMaxThreads;
  if (threads < 0 || threads > kMost)
    throw Error("the number of threads must be from 1 to {}, or 0 for the default, not {}", kMost, threads);
  return threads == 0 ? std::min(available_cpus(), kMost) : threads;
}

}  // namespace

struct ThreadPool::Worker {
  ThreadPool* pool = nullptr;
  pthread_t handle{};
};

ThreadPool::ThreadPool(int threads)
    : size_(checked_size(threads)), workers_(std::make_unique<Worker[]>(size_)), shares_(size_) {
  if (const int failure = start_workers(); failure != 0) {
    stop_workers();
    throw Error("cannot start {} threads: {}", size_, std::strerror(failure));
  }
}

ThreadPool::~ThreadPool() { stop_workers(); }

/// Returns 0, or the error number of the first thread that could not start.
int ThreadPool::start_workers() {
  generation_ = process_generation();
  started_ = 1;
  const auto start = [](void* argument) -> void* {
    auto* worker = static_cast<Worker*>(argument);
    worker->pool->serve(static_cast<int>(worker - worker->pool->workers_.get()));
    return nullptr;
  };
  // std::thread cannot set the stack's size, and the default is not ours to rely on.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * kKernelStackBytes);
  int failure = 0;
  while (started_ < size_ && failure == 0) {
    Worker& worker = workers_[started_];
    worker.pool = this;
    failure = pthread_create(&worker.handle, &attributes, start, &worker);
    if (failure == 0) ++started_;
  }
  pthread_attr_destroy(&attributes);
  return failure;
}

void ThreadPool::stop_workers() {
  if (generation_ != process_generation()) return;  // A forked child has no workers to wait for.
  state_.fetch_or(kStopping);
  futex(state_, FUTEX_WAKE_PRIVATE, INT_MAX);
  for (int thread = 1; thread < started_; ++thread) pthread_join(workers_[thread].handle, nullptr);
}

void ThreadPool::share_out(int64_t tasks, LoopBody body) {
  // If some do not start, their shares are stolen.
  if (generation_ != process_generation()) start_workers();

  shares_.deal(tasks, body);

  // With the fence in `wait_for_work`: a worker on its way to sleep either sees its share or is seen here.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const uint32_t state = state_.load(std::memory_order_relaxed); (state & kSomeAsleep) != 0) {
    state_.store(state - kSomeAsleep + kOneWakeUp);
    futex(state_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  shares_.work(0);
  while (!spin_briefly([&] { return shares_.is_finished(); })) {
  }
}

/// Returns false when the pool is stopping.
bool ThreadPool::wait_for_work(int thread) {
  const auto is_stopping = [&] { return (state_.load(std::memory_order_relaxed) & kStopping) != 0; };
  const auto is_needed = [&] { return shares_.awaits(thread) || is_stopping(); };
  const Stopwatch idle;
  while (!spin_briefly(is_needed)) {
    if (idle.milliseconds() < kSpinMilliseconds) continue;
    const uint32_t state = state_.fetch_or(kSomeAsleep) | kSomeAsleep;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!is_needed()) futex(state_, FUTEX_WAIT_PRIVATE, state);
    break;  // Even if its own share is gone by now, it can help with the others.
  }
  return !is_stopping();
}

void ThreadPool::serve(int thread) {
  pthread_setname_np(pthread_self(), "ingot-worker");
  while (wait_for_work(thread)) shares_.work(thread);
}

}  // namespace ingot::runtime
