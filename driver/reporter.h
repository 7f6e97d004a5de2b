#pragma once

#include <functional>
#include <mutex>

#include "driver/compile.h"
#include "runtime/platform/stopwatch.h"

namespace ingot::driver {

/// Tells the user how a compilation goes: progress, times, and the text of each stage. Any thread may use it.
class Reporter {
 public:
  /// Makes the folder for dumps, if there is to be one.
  explicit Reporter(const CompileOptions& options);

  /// Starts a stage with this many steps, and notes that one of them is done.
  void begin(std::string_view stage, size_t steps);
  void step();

  /// Reports the time on the stopwatch as that of a step, and starts it again.
  void lap(std::string_view step, runtime::Stopwatch& stopwatch) const;

  bool dumps() const { return !options_.dump_directory.empty(); }
  /// `text` is called only if there are dumps.
  void dump(const std::string& file, const std::function<std::string()>& text) const;

 private:
  const CompileOptions& options_;
  mutable std::mutex mutex_;
  std::string stage_;
  size_t done_ = 0;
  size_t steps_ = 0;
};

}  // namespace ingot::driver
