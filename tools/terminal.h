#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/platform/stopwatch.h"

namespace ingot::tools {

/// Writes a result to standard output at once. Throws an Error if that fails.
void print(std::string_view text);

/// Writes a message to standard error, made printable but for line ends and tabs. A failure is ignored.
void tell(std::string_view text);

/// The columns that standard output has: $COLUMNS, else the terminal's, else 160.
size_t output_width();

/// Tells the user on stderr how far a long job has got, and says nothing of a short one.
/// On a terminal it redraws one line, and clears it at the end. Elsewhere it writes a line for each stage.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void update(std::string_view stage, size_t done, size_t total);

 private:
  runtime::Stopwatch stopwatch_;
  bool is_terminal_;
  std::string stage_shown_;
};

}  // namespace ingot::tools
