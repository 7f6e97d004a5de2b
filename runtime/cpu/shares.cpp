#include "runtime/cpu/shares.h"

#include <algorithm>

namespace ingot::runtime {
namespace {

/// A share is taken by halves, but in no piece less than this part of it.
constexpr uint32_t kSmallestChunkDivisor = 16;

/// A range of units, small enough for one compare-and-swap. A unit is one task, unless there are over 2^32.
struct alignas(8) Range {
  uint32_t begin;
  uint32_t end;

  uint32_t size() const { return end - begin; }
};

}  // namespace

struct Shares::Share {
  // One cache line carries all that a thread needs to start.
  alignas(kApart) std::atomic<Range> unclaimed{Range{0, 0}};
  std::atomic<uint32_t> smallest_chunk{1};
  // To be read only while holding a claim. That keeps the loop from ending, and so these from changing.
  LoopBody body;
  int64_t tasks = 0;
  int64_t tasks_per_unit = 1;

  // Only the share's own thread writes it, so threads that finish together do not queue for one counter.
  alignas(kApart) std::atomic<uint64_t> units_done{0};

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
      body(thread, chunk.begin * tasks_per_unit, static_cast<int64_t>(end));
      units += chunk.size();
    }
    return units;
  }
};

Shares::Shares(int threads) : threads_(threads), shares_(std::make_unique<Share[]>(threads)) {}

Shares::~Shares() = default;

void Shares::deal(int64_t tasks, LoopBody body) {
  const int64_t tasks_per_unit = (tasks - 1) / UINT32_MAX + 1;
  const auto units = static_cast<uint32_t>((tasks - 1) / tasks_per_unit + 1);

  // The first threads take the remainder, so that a few tasks go to the same few threads every time.
  const uint32_t quotient = units / threads_;
  const uint32_t remainder = units % threads_;
  uint32_t begin = 0;
  for (uint32_t thread = 0; begin < units; ++thread) {
    const uint32_t count = quotient + (thread < remainder ? 1 : 0);
    Share& share = shares_[thread];
    share.body = body;
    share.tasks = tasks;
    share.tasks_per_unit = tasks_per_unit;
    share.smallest_chunk.store((count - 1) / kSmallestChunkDivisor + 1, std::memory_order_relaxed);
    share.unclaimed.store({begin, begin + count}, std::memory_order_release);
    begin += count;
  }
  units_dealt_ += units;
}

void Shares::work(int thread) {
  std::atomic<uint64_t>& done = shares_[thread].units_done;
  int victim = thread;
  do {
    if (const uint64_t units = shares_[victim].drain(thread, victim != thread); units > 0) {
      done.store(done.load(std::memory_order_relaxed) + units, std::memory_order_release);
    }
    victim = victim + 1 == threads_ ? 0 : victim + 1;
  } while (victim != thread);
}

bool Shares::awaits(int thread) const {
  return shares_[thread].unclaimed.load(std::memory_order_relaxed).size() > 0;
}

bool Shares::is_finished() const {
  uint64_t done = 0;
  for (int thread = 0; thread < threads_; ++thread)
    done += shares_[thread].units_done.load(std::memory_order_acquire);
  return done == units_dealt_;
}

}  // namespace ingot::runtime
