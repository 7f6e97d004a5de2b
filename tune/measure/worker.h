#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/platform/file_descriptor.h"

namespace ingot::tune {

/// A forked process that answers requests, so that code which crashes or hangs takes only it down. It starts
/// at the first request, again after any that it did not survive, and never outlives this process.
class Worker {
 public:
  using Handler = std::function<std::string(std::string_view request)>;

  struct Reply {
    std::string bytes;
    /// Why there is no answer, such as "it crashed: Segmentation fault".
    std::string failure;
  };

  explicit Worker(Handler handler) : handler_(std::move(handler)) {}
  ~Worker() { stop(); }

  /// Time that this process spends suspended does not count towards the time-out. The wait can be
  /// interrupted.
  Reply ask(std::string_view request, double timeout_seconds);

  /// Ends the process, and returns its status as `waitpid` gives it.
  int stop();

 private:
  bool is_alive();
  void start();
  [[noreturn]] void serve(int socket) const;
  bool wait_for_reply(double timeout_seconds) const;

  Handler handler_;
  pid_t owner_ = 0;
  pid_t process_ = 0;
  std::optional<runtime::FileDescriptor> socket_;
};

}  // namespace ingot::tune
