#include "driver/model_memory.h"

#include "runtime/platform/memory.h"

namespace ingot::driver {

void ModelMemory::add(const Tensor& tensor) {
  const auto start = reinterpret_cast<uintptr_t>(tensor.data());
  ends_[start] = std::max(ends_[start], start + tensor.bytes());
}

void ModelMemory::copy_out(std::span<Tensor> constants) const {
  const auto is_small = [](const Tensor& constant) {
    return constant.dtype() != DType::String && constant.bytes() < runtime::kHugePageBytes;
  };
  const auto room_for = [](const Tensor& constant) {
    return runtime::round_up(constant.bytes(), runtime::kAlignment);
  };
  size_t bytes = 0;
  for (const Tensor& constant : constants) bytes += is_small(constant) ? room_for(constant) : 0;
  const std::shared_ptr<std::byte> block = runtime::allocate_host(bytes);
  std::byte* next = block.get();
  for (Tensor& constant : constants) {
    const auto address = reinterpret_cast<uintptr_t>(constant.data());
    const auto after = ends_.upper_bound(address);
    if (is_small(constant)) {
      std::copy_n(static_cast<const std::byte*>(constant.data()), constant.bytes(), next);
      constant = Tensor(constant.dtype(), constant.shape(), next, block);
      next += room_for(constant);
    } else if (after != ends_.begin() && address < std::prev(after)->second) {
      constant = constant.clone();
    }
  }
}

}  // namespace ingot::driver
