#pragma once

// Counts the test program's allocations, and makes them fail.

#include <cstdint>
#include <functional>

namespace ingot::vm {

/// How often any thread has called operator new. Tensors' memory counts too, since each block has an owner.
int64_t allocation_count();

/// Refuses a request for memory or a thread: operator new, aligned_alloc, mmap, mprotect or pthread_create.
class Shortage {
 public:
  /// It grants the first requests. If it `lasts`, it then refuses all that the same action makes.
  Shortage(int64_t granted, bool lasts) : left_(granted), lasts_(lasts) {}

  /// Only requests that are made in here count, so that a test can check results in between.
  void during(const std::function<void()>& action);
  bool has_struck() const { return left_ < 0; }

  /// Decides on one request of this thread's.
  static bool refuses();

 private:
  int64_t left_;
  bool lasts_;
};

/// Calls `scenario` with a shortage at its first request, then at its second and so on, of either kind, and
/// expects it to free all that it allocates. Returns how many requests it makes.
int64_t for_each_shortage(const std::function<void(Shortage&)>& scenario);

}  // namespace ingot::vm
