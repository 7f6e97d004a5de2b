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

/// A share is taken by halves, but in no piece less than this part of it.
constexpr uint32_t kSmallestChunkDivisor = 16;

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

/// A range of units, small enough for one compare-and-swap. A unit is one task, unless there are over 2^32.
struct alignas(8) Range {
  uint32_t begin;
  uint32_t end;

  uint32_t size() const { return end - begin; }
};

}  // namespace

struct ThreadPool::Worker {
  // The thread's share of the current loop. One cache line carries all that it needs to start.
  alignas(kApart) std::atomic<Range> unclaimed{Range{0, 0}};
  std::atomic<uint32_t> smallest_chunk{1};
  // To be read only while holding a claim. That keeps the loop from ending, and so these from changing.
  Callback callback = nullptr;
  const void* context = nullptr;
  int64_t tasks = 0;
  int64_t tasks_per_unit = 1;

  // Only this thread writes it, so threads that finish together do not queue for one counter.
  alignas(kApart) std::atomic<uint64_t> units_done{0};

  ThreadPool* pool = nullptr;
  pthread_t handle{};

  /// Takes half of what is left: from the front for the share's own thread, from the back for a thief.
  /// A thread that was held up since an earlier loop just claims from the current one, which is as good.
  Range claim(bool is_thief) {
    Range left = unclaimed.load(std::memory_order_relaxed);
    while (left.size() > 0) {
      const uint32_t count =
          std::min(left.size(), std::max(left.size() / 2, smallest_chunk.load(std::memory_order_relaxed)));
      const uint32_t cut = is_thief ? left.end - count : left.begin + count;
      const Range front{left.begin, cut};
      const Range back{cut, left.end};
      if (unclaimed.compare_exchange_weak(left, is_thief ? front : back, std::memory_order_acquire,
                                          std::memory_order_relaxed)) {
        return is_thief ? back : front;
      }
    }
    return left;
  }

  /// Runs chunks of this share on `thread` until none is left, and returns how many units that made.
  uint64_t drain(int thread, bool is_thief) {
    uint64_t units = 0;
    for (Range chunk = claim(is_thief); chunk.size() > 0; chunk = claim(is_thief)) {
      const uint64_t end = std::min<uint64_t>(chunk.end * static_cast<uint64_t>(tasks_per_unit), tasks);
      callback(context, thread, chunk.begin * tasks_per_unit, static_cast<int64_t>(end));
      units += chunk.size();
    }
    return units;
  }
};

ThreadPool::ThreadPool(int threads)
    : size_(threads == 0 ? std::min(available_cpus(), kMaxThreads) : threads) {
  if (size_ < 1 || size_ > kMaxThreads) {
    throw Error("the number of threads must be from 1 to {}, or 0 for the default, not {}", kMaxThreads,
                threads);
  }
  workers_ = std::make_unique<Worker[]>(size_);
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

void ThreadPool::share_out(int64_t tasks, const void* context, Callback callback) {
  // If some do not start, their shares are stolen.
  if (generation_ != process_generation()) start_workers();

  const int64_t tasks_per_unit = (tasks - 1) / UINT32_MAX + 1;
  const auto units = static_cast<uint32_t>((tasks - 1) / tasks_per_unit + 1);

  // The first threads take the remainder, so that a few tasks go to the same few threads every time.
  const uint32_t quotient = units / size_;
  const uint32_t remainder = units % size_;
  uint32_t begin = 0;
  for (uint32_t thread = 0; begin < units; ++thread) {
    const uint32_t count = quotient + (thread < remainder ? 1 : 0);
    Worker& worker = workers_[thread];
    worker.callback = callback;
    worker.context = context;
    worker.tasks = tasks;
    worker.tasks_per_unit = tasks_per_unit;
    worker.smallest_chunk.store((count - 1) / kSmallestChunkDivisor + 1, std::memory_order_relaxed);
    worker.unclaimed.store({begin, begin + count}, std::memory_order_release);
    begin += count;
  }

  // With the fence in `wait_for_work`: a worker on its way to sleep either sees its share or is seen here.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const uint32_t state = state_.load(std::memory_order_relaxed); (state & kSomeAsleep) != 0) {
    state_.store(state - kSomeAsleep + kOneWakeUp);
    futex(state_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  work(0);

  units_launched_ += units;
  const auto is_finished = [&] {
    uint64_t done = 0;
    for (int thread = 0; thread < size_; ++thread)
      done += workers_[thread].units_done.load(std::memory_order_acquire);
    return done == units_launched_;
  };
  while (!spin_briefly(is_finished)) {
  }
}

void ThreadPool::work(int thread) {
  std::atomic<uint64_t>& done = workers_[thread].units_done;
  int victim = thread;
  do {
    if (const uint64_t units = workers_[victim].drain(thread, victim != thread); units > 0) {
      done.store(done.load(std::memory_order_relaxed) + units, std::memory_order_release);
    }
    victim = victim + 1 == size_ ? 0 : victim + 1;
  } while (victim != thread);
}

/// Returns false when the pool is stopping.
bool ThreadPool::wait_for_work(int thread) {
  const auto is_stopping = [&] { return (state_.load(std::memory_order_relaxed) & kStopping) != 0; };
  const auto is_needed = [&] {
    return workers_[thread].unclaimed.load(std::memory_order_relaxed).size() > 0 || is_stopping();
  };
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
  while (wait_for_work(thread)) work(thread);
}

}  // namespace ingot::runtime
