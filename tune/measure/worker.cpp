#include "tune/measure/worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/interruption.h"

namespace ingot::tune {
namespace {

/// Repeats `send` or `recv` until all bytes have passed. Returns false if the other side is gone.
template <typename Byte, typename Call>
bool transfer(Call call, int socket, Byte* bytes, size_t count) {
  while (count > 0) {
    const ssize_t done = call(socket, bytes, count, MSG_NOSIGNAL);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return false;
    bytes += done;
    count -= done;
  }
  return true;
}

bool send_message(int socket, std::string_view message) {
  const uint64_t size = message.size();
  return transfer(send, socket, reinterpret_cast<const char*>(&size), sizeof size) &&
         transfer(send, socket, message.data(), size);
}

std::optional<std::string> receive_message(int socket) {
  uint64_t size = 0;
  if (!transfer(recv, socket, reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  return transfer(recv, socket, message.data(), size) ? std::optional(std::move(message)) : std::nullopt;
}

}  // namespace

Worker::Reply Worker::ask(std::string_view request, double timeout_seconds) {
  if (!is_alive()) start();
  try {
    if (send_message(socket_->number(), request)) {
      if (!wait_for_reply(timeout_seconds)) {
        stop();
        return {.failure = fmt::format("it took more than {:.3g} seconds", timeout_seconds)};
      }
      if (std::optional<std::string> reply = receive_message(socket_->number())) return {std::move(*reply)};
    }
  } catch (...) {
    stop();
    throw;
  }
  const int status = stop();
  return {.failure = WIFSIGNALED(status) ? fmt::format("it crashed: {}", strsignal(WTERMSIG(status)))
                                         : fmt::format("it exited with status {}", WEXITSTATUS(status))};
}

int Worker::stop() {
  int status = 0;
  if (process_ != 0 && owner_ == getpid()) {
    kill(process_, SIGKILL);
    while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
    }
  }
  process_ = 0;
  socket_.reset();
  return status;
}

bool Worker::is_alive() {
  if (process_ != 0 && waitpid(process_, nullptr, WNOHANG) != 0) process_ = 0;
  return process_ != 0;
}

void Worker::start() {
  const auto fail = [] { throw Error("cannot start a process to measure in: {}", std::strerror(errno)); };
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail();
  socket_.emplace(ends[0]);
  const runtime::FileDescriptor far_end(ends[1]);
  owner_ = getpid();
  const pid_t process = fork();
  if (process < 0) fail();
  if (process == 0) {
    socket_.reset();
    serve(far_end.number());
  }
  process_ = process;
}

void Worker::serve(int socket) const {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != owner_) _exit(0);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // None of the host program's handlers belong here. What Ctrl-C means is for the parent to decide.
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, signal == SIGINT ? SIG_IGN : SIG_DFL);
  const runtime::InterruptionScope never([] { return false; });
  try {
    while (const std::optional<std::string> request = receive_message(socket)) {
      if (!send_message(socket, handler_(*request))) break;
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

bool Worker::wait_for_reply(double timeout_seconds) const {
  constexpr int kSliceMs = 20;
  pollfd reply{socket_->number(), POLLIN, 0};
  for (int64_t slices = 0; static_cast<double>(slices * kSliceMs) < timeout_seconds * 1e3; ++slices) {
    if (poll(&reply, 1, kSliceMs) > 0) return true;
    runtime::check_interruption();
  }
  return false;
}

}  // namespace ingot::tune
