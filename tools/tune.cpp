#include "tune/tune.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "tir/database/summary.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

volatile std::sig_atomic_t was_interrupted = 0;

/// The first Ctrl-C ends the tuning in good order, and a second ends the program.
void catch_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { was_interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

/// On a terminal it redraws the table, and clears it at the end. Elsewhere it writes a line now and then.
class LiveTable {
 public:
  LiveTable() = default;
  LiveTable(const LiveTable&) = delete;
  ~LiveTable() { replace_with(""); }

  void update(const tune::Report& report) {
    winsize size{};
    const bool is_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
    if (report.seconds < shown_at_ + (is_terminal ? 0.25 : 10)) return;
    shown_at_ = report.seconds;
    if (is_terminal) return replace_with(to_string(report, size.ws_col, std::max(size.ws_row - 5, 0)));
    tell(to_string(report, 0, 0));
  }

 private:
  void replace_with(const std::string& text) {
    if (lines_ == 0 && text.empty()) return;
    // Lines are kept from wrapping, or they could not be counted.
    const std::string up = lines_ > 0 ? fmt::format("\x1b[{}A", lines_) : "";
    std::fputs(fmt::format("{}\r\x1b[J\x1b[?7l{}\x1b[?7h", up, text).c_str(), stderr);
    lines_ = std::ranges::count(text, '\n');
  }

  double shown_at_ = 0;
  int64_t lines_ = 0;
};

void list_candidates(const TuneArguments& arguments, tune::TuneOptions options) {
  ProgressLine line;
  options.compile.progress = std::bind_front(&ProgressLine::update, &line);
  const auto subject = [&](const CompileOptions& each) { return compile(arguments.compile.model, each); };
  for (const tune::Listing& listing : tune::list_candidates(subject, options, arguments.list)) {
    for (const tir::Settings& settings : listing.candidates)
      print(fmt::format("{} {} {}\n", listing.name, listing.hash,
                        settings.empty() ? "default" : tir::to_string(settings)));
  }
}

tune::Report tune_with_table(const TuneArguments& arguments, tune::TuneOptions options) {
  LiveTable table;
  options.progress = [&](const tune::Report& report) { table.update(report); };
  options.should_stop = [] { return was_interrupted != 0; };
  catch_interrupt();
  return tune::tune(arguments.compile.model, options);
}

}  // namespace

void tune_command(const TuneArguments& arguments) {
  require_onnx(arguments.compile.model, "tune");
  const tune::TuneOptions options{.compile = options_of(arguments.compile),
                                  .trials = arguments.trials,
                                  .seconds = arguments.seconds,
                                  .sizes = arguments.sizes,
                                  .timeout_seconds = arguments.timeout_seconds,
                                  .seed = arguments.seed};
  if (arguments.list > 0) return list_candidates(arguments, options);
  const tune::Report report = tune_with_table(arguments, options);
  print(arguments.json ? to_json(report) + "\n" : to_string(report, output_width()));
  // Dying of the signal tells a shell's loop to stop too.
  if (was_interrupted != 0) std::raise(SIGINT);
}

}  // namespace ingot::tools
