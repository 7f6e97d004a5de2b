#include "tools/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/io/table.h"

namespace ingot::tools {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Error("cannot write to standard output: {}", std::strerror(errno));
}

void tell(std::string_view text) {
  std::string shown;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of("\n\t", start), text.size());
    shown += runtime::printable(std::string(text.substr(start, end - start)));
    shown += text.substr(end, 1);
  }
  std::fputs(shown.c_str(), stderr);
}

size_t output_width() {
  if (const char* columns = std::getenv("COLUMNS")) {
    if (const size_t width = std::strtoul(columns, nullptr, 10); width > 0) return width;
  }
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 160;
}

ProgressLine::ProgressLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (is_terminal_ && !stage_shown_.empty()) std::fputs(kClearLine, stderr);
}

void ProgressLine::update(std::string_view stage, size_t done, size_t total) {
  const double seconds = stopwatch_.seconds();
  if (seconds < (is_terminal_ ? 0.3 : 2) || (!is_terminal_ && stage == stage_shown_)) return;
  stage_shown_ = stage;
  const std::string steps = total > 1 ? fmt::format(" {}/{}", done, total) : "";
  const std::string line = fmt::format("[{:.1f} s] {}{}", seconds, stage, steps);
  std::fputs((is_terminal_ ? kClearLine + line : line + "\n").c_str(), stderr);
}

}  // namespace ingot::tools
