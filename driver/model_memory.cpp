#include "driver/model_memory.h"

namespace ingot::driver {

void ModelMemory::add(const Tensor& tensor) {
  const auto start = reinterpret_cast<uintptr_t>(tensor.data());
  ends_[start] = std::max(ends_[start], start + tensor.bytes());
}

void ModelMemory::copy_out(std::span<Tensor> constants) const {
  for (Tensor& constant : constants) {
    const auto address = reinterpret_cast<uintptr_t>(constant.data());
    const auto after = ends_.upper_bound(address);
    if (after != ends_.begin() && address < std::prev(after)->second) constant = constant.clone();
  }
}

}  // namespace ingot::driver
