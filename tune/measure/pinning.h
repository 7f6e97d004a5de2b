#pragma once

#include <sched.h>

namespace ingot::tune {

/// While it exists, each thread of the worker process's VMs keeps to a CPU of its own.
///
/// Linux often starts or wakes a thread on the CPU of the one that asked for it, and takes longer to move it
/// than a whole trial lasts.
class Pinning {
 public:
  /// Every other thread must belong to a VM with this many, counting the caller.
  explicit Pinning(int threads);
  Pinning(const Pinning&) = delete;
  ~Pinning();

 private:
  cpu_set_t allowed_{};
};

}  // namespace ingot::tune
