#include "tests/support/machine.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cpu/cpu_features.h"

namespace ingot::test {

std::vector<std::string> runnable_targets() {
  std::vector<std::string> targets{"native"};
  if (runtime::host_has_feature("sse4.2")) targets.emplace_back("x86-64-v2");
  if (runtime::host_has_feature("avx2")) targets.emplace_back("x86-64-v3");
  return targets;
}

Tensor fenced(const Tensor& tensor, Fence side) {
  // Wide enough that a read a few rows too far does not jump over it.
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t fence = 64 * page;
  const size_t room = (tensor.bytes() + page - 1) / page * page;
  const size_t length = fence + room + fence;
  void* mapping = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  INGOT_ASSERT(mapping != MAP_FAILED, "{} bytes cannot be mapped", length);
  std::byte* inside = static_cast<std::byte*>(mapping) + fence;
  std::byte* data = side == Fence::Before ? inside : inside + room - tensor.bytes();
  mprotect(inside, room, PROT_READ | PROT_WRITE);
  std::copy_n(static_cast<const std::byte*>(tensor.data()), tensor.bytes(), data);
  mprotect(inside, room, PROT_READ);
  return {tensor.dtype(), tensor.shape(), data,
          std::shared_ptr<void>(mapping, [length](void* start) { munmap(start, length); })};
}

}  // namespace ingot::test
