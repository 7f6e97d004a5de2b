#pragma once

#include <cstdint>
#include <functional>

// Lets a host program, such as Python on Ctrl-C, abandon long work between two of its steps.

namespace ingot::runtime {

/// It is no std::exception, so that handlers of errors let it pass.
struct Interrupted {};

/// While one exists, long work on its thread asks `should_stop` now and then. Scopes may nest.
class InterruptionScope {
 public:
  explicit InterruptionScope(std::function<bool()> should_stop);
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

 private:
  friend void check_interruption();

  std::function<bool()> should_stop_;
  InterruptionScope* outer_;
  int64_t next_question_ms_;
  bool has_stopped_ = false;
};

/// Throws Interrupted if this thread's scope says to stop, or has said so before. It asks at most ten times a
/// second, and otherwise takes a few nanoseconds.
void check_interruption();

}  // namespace ingot::runtime
