#include "python/bindings/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <exception>

#include "runtime/core/interruption.h"

namespace ingot::python {
namespace {

/// Before version 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
/// stack, which aborts the process at the first frame that cannot throw. Later versions wait, as this does.
void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true) pause();
  }
}

template <typename Action>
std::exception_ptr exception_from(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

void run_without_gil(const std::function<void()>& work, nb::handle poll) {
  struct {
    nb::handle poll;
    PyThreadState* state;
    std::exception_ptr exception;
  } caller{poll, PyEval_SaveThread()};

  const runtime::InterruptionScope scope([&caller] {
    // Only the main thread handles signals, so the others need not queue for the GIL.
    if (caller.poll.is_none() && syscall(SYS_gettid) != getpid()) return false;
    take_gil(caller.state);
    caller.exception = exception_from([&] {
      if (PyErr_CheckSignals() != 0) nb::raise_python_error();
      if (!caller.poll.is_none()) caller.poll();
    });
    PyEval_SaveThread();
    return caller.exception != nullptr;
  });
  const std::exception_ptr failure = exception_from(work);
  take_gil(caller.state);
  if (caller.exception) std::rethrow_exception(caller.exception);
  if (failure) std::rethrow_exception(failure);
}

std::shared_ptr<const void> keep_alive(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            if (const nb::gil_scoped_acquire gil; gil) Py_DECREF(held);
          }};
}

}  // namespace ingot::python
