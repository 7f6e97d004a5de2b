#include "tools/exit_status.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "runtime/core/error.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

/// The next file to be opened would take the number of a closed stream, and get what is printed there.
/// What stands in for the stream cannot be written either.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int run_main(const std::function<int()>& body) {
  reserve_standard_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // A file past the size limit is then an error to report and clean up after.
  try {
    return body();
  } catch (const Error& error) {
    tell(fmt::format("error: {}\n", error.what()));
    return kBadInput;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
    return kBadInput;
  } catch (const std::exception& error) {
    tell(fmt::format("internal error: {}\nThis is a bug in Ingot. Please report it, with the model.\n",
                     error.what()));
    return kBug;
  }
}

int refuse_usage(std::string_view cause, std::string_view command) {
  tell(fmt::format("error: {}\nSee \"{} --help\".\n", cause, command));
  return kBadUsage;
}

}  // namespace ingot::tools
