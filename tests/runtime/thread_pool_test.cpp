#include "runtime/cpu/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <barrier>
#include <mutex>
#include <random>
#include <thread>

#include "runtime/cpu/borrowed_threads.h"
#include "runtime/cpu/cpu_count.h"
#include "tests/runtime/support.h"

namespace ingot::runtime {
namespace {

struct Chunk {
  int64_t begin;
  int64_t end;
  int thread;
};

/// Each thread's first chunk waits until all threads have one, which needs them all awake.
std::vector<Chunk> run_on_every_thread(ThreadPool& pool, int64_t tasks) {
  std::vector<Chunk> first(pool.size());
  std::atomic<int> arrived = 0;
  pool.parallel_for(tasks, [&](int thread, int64_t begin, int64_t end) {
    if (first[thread].end != 0) return;
    first[thread] = {begin, end, thread};
    ++arrived;
    while (arrived < pool.size()) std::this_thread::yield();
  });
  return first;
}

TEST(BorrowedThreads, FindTheLendersThreadsAndRunEveryTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    // A pool in which every thread takes one step of each loop.
    std::function<void()> step;
    std::barrier meeting(threads);
    const auto take_step = [&] {
      meeting.arrive_and_wait();
      const bool goes_on = step != nullptr;
      if (goes_on) step();
      meeting.arrive_and_wait();
      return goes_on;
    };
    std::vector<std::jthread> helpers;
    while (std::ssize(helpers) + 1 < threads) {
      helpers.emplace_back([&] {
        while (take_step()) {
        }
      });
    }
    BorrowedThreads borrowed([&](size_t, void (*function)(void*, size_t), void* context) {
      step = [=] { function(context, 0); };
      take_step();
    });
    for (int loop = 0; loop < 100; ++loop) {
      std::vector<int> visits(loop * 7 % 50);
      const int size = borrowed.size();
      borrowed.parallel_for(std::ssize(visits), [&](int thread, int64_t begin, int64_t end) {
        EXPECT_LT(thread, size);
        for (int64_t task = begin; task < end; ++task) ++visits[task];
      });
      EXPECT_EQ(visits, std::vector(visits.size(), 1));
    }
    EXPECT_EQ(borrowed.size(), std::min(threads, available_cpus()));
    step = nullptr;
    take_step();
  }
}

TEST(ThreadPool, RunsEveryTaskOnce) {
  std::mt19937 generator;
  for (const int threads : {1, 2, 3, 8, 64}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 1000; ++loop) {
      // Plain integers, so that a sanitizer sees whether the pool orders the accesses.
      std::vector<int> visits(generator() % (loop % 2 == 0 ? 10 : 300));
      pool.parallel_for(std::ssize(visits), [&](int thread, int64_t begin, int64_t end) {
        EXPECT_TRUE(begin < end && thread >= 0 && thread < threads);
        for (int64_t task = begin; task < end; ++task) ++visits[task];
        if (loop % 100 == 1) std::this_thread::yield();
      });
      ASSERT_EQ(std::count(visits.begin(), visits.end(), 1), visits.size());
    }
  }
}

TEST(ThreadPool, CoversHugeRangesInAFewChunks) {
  ThreadPool pool(3);
  for (const int64_t tasks : {int64_t{UINT32_MAX}, int64_t{UINT32_MAX} + 1, int64_t{1} << 50, INT64_MAX}) {
    std::mutex mutex;
    std::vector<Chunk> chunks;
    pool.parallel_for(tasks, [&](int thread, int64_t begin, int64_t end) {
      const std::lock_guard lock(mutex);
      chunks.push_back({begin, end, thread});
    });
    std::ranges::sort(chunks, {}, &Chunk::begin);
    int64_t covered = 0;
    for (const Chunk& chunk : chunks) EXPECT_EQ(chunk.begin, std::exchange(covered, chunk.end));
    EXPECT_EQ(covered, tasks);
    EXPECT_LE(chunks.size(), 6 * pool.size());
  }
}

TEST(ThreadPool, SleepersWakeAndStartOnTheirOwnShare) {
  ThreadPool pool(4);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (const Chunk& chunk : run_on_every_thread(pool, 400)) EXPECT_EQ(chunk.begin, chunk.thread * 100);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (const Chunk& chunk : run_on_every_thread(pool, 400)) EXPECT_LT(chunk.begin, chunk.end);
}

TEST(ThreadPool, StealsFromTheFarEndOfAStalledThread) {
  ThreadPool pool(2);
  std::atomic<int64_t> left = 64;
  std::vector<int64_t> ends;
  pool.parallel_for(left, [&](int thread, int64_t begin, int64_t end) {
    left -= end - begin;
    if (thread == 1 && begin < 32) ends.push_back(end);
    while (thread == 0 && left > 0) std::this_thread::yield();
  });
  ASSERT_FALSE(ends.empty());
  EXPECT_EQ(ends[0], 32);
  EXPECT_TRUE(std::is_sorted(ends.rbegin(), ends.rend()));
}

TEST(ThreadPool, HasAllItsThreadsOnBothSidesOfAFork) {
  auto pool = std::make_unique<ThreadPool>(4);
  auto unused = std::make_unique<ThreadPool>(2);
  run_on_every_thread(*pool, 4);
  const pid_t child = fork();
  if (child == 0) {
    run_on_every_thread(*pool, 4);
    pool.reset();
    unused.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  run_on_every_thread(*pool, 4);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, ChecksItsSize) {
  EXPECT_EQ(ThreadPool(0).size(), available_cpus());
  EXPECT_ERROR(ThreadPool(-1), "must be from 1 to 1024, or 0 for the default, not -1");
  EXPECT_ERROR(ThreadPool(100000), "not 100000");
}

}  // namespace
}  // namespace ingot::runtime
