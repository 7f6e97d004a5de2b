#include "driver/session/tensor_shelf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "runtime/platform/memory.h"

namespace ingot::driver {
namespace {

/// Each tensor is a mapping, and a process may have only so many.
constexpr size_t kSmallestShelved = 128 << 10;

}  // namespace

TensorShelf::TensorShelf(const std::string& folder)
    : file_(folder.empty() ? -1 : open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)),
      has_room_(file_.is_open()) {}

Tensor TensorShelf::keep(const Tensor& tensor) {
  const size_t bytes = tensor.bytes();
  if (!has_room_ || bytes < kSmallestShelved || tensor.dtype() == DType::String) return tensor.clone();
  // Kernels that fold constants may read a little past the end.
  const size_t length = runtime::round_up(bytes + runtime::kAlignment, getpagesize());
  const auto start = static_cast<off_t>(std::exchange(end_, end_ + length));
  has_room_ = ftruncate(file_.number(), static_cast<off_t>(end_)) == 0 &&
              lseek(file_.number(), start, SEEK_SET) == start &&
              file_.write_all({static_cast<const std::byte*>(tensor.data()), bytes});
  void* data = has_room_ ? mmap(nullptr, length, PROT_READ, MAP_SHARED, file_.number(), start) : MAP_FAILED;
  if (data == MAP_FAILED) return tensor.clone();
  const std::shared_ptr<void> mapping(data, [length](void* address) { munmap(address, length); });
  return {tensor.dtype(), tensor.shape(), data, mapping};
}

}  // namespace ingot::driver
