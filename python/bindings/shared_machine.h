#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "python/bindings/gil.h"
#include "runtime/core/interruption.h"
#include "vm/virtual_machine.h"

namespace ingot::python {

/// A VirtualMachine that Python's threads take turns on.
class SharedMachine {
 public:
  SharedMachine(const Executable& executable, int threads, int gpu, bool outputs_on_device,
                std::shared_ptr<vm::RandomKeys> random_keys)
      : machine_(executable, {.threads = threads,
                              .gpu = gpu,
                              .outputs_on_device = outputs_on_device,
                              .random_keys = std::move(random_keys)}) {}

  const Executable& executable() const { return machine_.executable(); }
  int threads() const { return machine_.threads(); }
  /// These wait for no turn.
  void cancel() { machine_.cancel(); }
  void resume() { machine_.resume(); }

  /// Waits for its turn, and calls `work` on the machine, all without the GIL.
  template <typename Work>
  auto use(const Work& work, nb::handle poll = nb::none()) {
    return without_gil(
        [&] {
          const std::lock_guard turn(*this);
          return work(machine_);
        },
        poll);
  }

  void lock() {
    if (user_ == std::this_thread::get_id()) throw Error("the machine was called from within its own run");
    while (!mutex_.try_lock() && !mutex_.try_lock_for(std::chrono::milliseconds(50))) {
      runtime::check_interruption();
    }
    user_ = std::this_thread::get_id();
  }

  void unlock() {
    user_ = std::thread::id();
    mutex_.unlock();
  }

 private:
  VirtualMachine machine_;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;
};

}  // namespace ingot::python
