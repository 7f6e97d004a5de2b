#include "tools/exit_status.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "runtime/error.h"

namespace ingot::tools {

int run_main(const std::function<int()>& body) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file past the size limit is then an error to report and clean up after.
  try {
    const int status = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error("cannot write to standard output: {}", std::strerror(errno));
    }
    return status;
  } catch (const Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return kBadInput;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
    return kBadInput;
  } catch (const std::exception& error) {
    fmt::print(stderr, "internal error: {}\nThis is a bug in Ingot. Please report it, with the model.\n",
               error.what());
    return kBug;
  }
}

}  // namespace ingot::tools
