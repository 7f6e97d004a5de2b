#include "runtime/core/interruption.h"

#include <ctime>
#include <utility>

namespace ingot::runtime {
namespace {

constexpr int64_t kMsBetweenQuestions = 100;

thread_local InterruptionScope* innermost = nullptr;

/// The coarse clock is several times cheaper to read than std::chrono's.
int64_t now_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace

InterruptionScope::InterruptionScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)),
      outer_(std::exchange(innermost, this)),
      next_question_ms_(now_ms() + kMsBetweenQuestions) {}

InterruptionScope::~InterruptionScope() { innermost = outer_; }

void check_interruption() {
  InterruptionScope* scope = innermost;
  if (scope == nullptr) return;
  if (!scope->has_stopped_ && now_ms() >= scope->next_question_ms_) {
    scope->has_stopped_ = scope->should_stop_();
    scope->next_question_ms_ = now_ms() + kMsBetweenQuestions;
  }
  if (scope->has_stopped_) throw Interrupted();
}

}  // namespace ingot::runtime
