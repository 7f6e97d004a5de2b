#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace ingot::runtime {

/// Two cache lines, since CPUs fetch lines in pairs.
inline constexpr size_t kApart = 128;

/// What to do with the tasks of a loop. It only refers to its function, which must not throw.
class LoopBody {
 public:
  LoopBody() = default;
  template <typename Function>
  explicit LoopBody(const Function* function)
      : context_(function), call_([](const void* context, int thread, int64_t begin, int64_t end) noexcept {
          (*static_cast<const Function*>(context))(thread, begin, end);
        }) {}

  void operator()(int thread, int64_t begin, int64_t end) const { call_(context_, thread, begin, end); }

 private:
  const void* context_ = nullptr;
  void (*call_)(const void* context, int thread, int64_t begin, int64_t end) noexcept = nullptr;
};

/// The tasks of one loop at a time, shared out among threads with no lock.
///
/// Thread t starts on the t-th contiguous share of the tasks, so what one loop wrote tends to be in the cache
/// of the core that reads it in the next. It takes that share in a few shrinking chunks, and then steals
/// from the far end of the others'. So a thread that is asleep or descheduled merely has its share stolen.
class Shares {
 public:
  explicit Shares(int threads);
  ~Shares();

  /// Starts a loop of at least one task. The last one must be finished.
  void deal(int64_t tasks, LoopBody body);
  /// Runs tasks until every one has been taken.
  void work(int thread);
  /// Whether some of the thread's own share has not been taken.
  bool awaits(int thread) const;
  /// For the thread that deals.
  bool is_finished() const;

 private:
  struct Share;

  // Workers read these all the time and they never change, so they have their lines to themselves.
  alignas(kApart) int threads_;
  std::unique_ptr<Share[]> shares_;

  alignas(kApart) uint64_t units_dealt_ = 0;
};

}  // namespace ingot::runtime
