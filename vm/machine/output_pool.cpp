#include "vm/machine/output_pool.h"

#include <algorithm>

#include "runtime/core/shape.h"

namespace ingot::vm {
namespace {

float no_elements = 0;

/// It allows for the room that a Storage adds as it grows, and for the least that an allocation costs.
bool is_far_too_large(const runtime::Storage& storage, size_t bytes) {
  constexpr size_t kNegligibleBytes = 256;
  return storage.capacity() > kNegligibleBytes && storage.capacity() / 2 > bytes;
}

}  // namespace

bool OutputPool::Entry::is_held() const {
  // Reading the count through a copy orders this after the last use on whichever thread dropped the tensor.
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const std::shared_ptr<std::byte> probe = storage.block();
  constexpr long kOwnReferences = 3;  // The storage, the tensor and the probe.
  return probe.use_count() > kOwnReferences;
}

void OutputPool::set_destination(const Tensor* destination) {
  has_destination_ = destination != nullptr;
  if (has_destination_ &&
      (destination->data() != destination_.data() || destination->shape() != destination_.shape())) {
    destination_ = Tensor(destination->dtype(), destination->shape(), destination->data(), nullptr,
                          destination->location());
  }
}

const Tensor& OutputPool::make(runtime::Device& device, DType dtype, std::span<const int64_t> shape) {
  if (has_destination_) {
    if (!std::ranges::equal(destination_.shape(), shape)) {
      throw Error("it is {}, but the tensor given for it is {}", runtime::type_name(dtype, shape),
                  runtime::type_name(dtype, destination_.shape()));
    }
    if (destination_.size() > 0) return destination_;  // An empty one need have no address.
  }
  if (entries_[latest_].is_held()) latest_ = 1 - latest_;
  Entry& entry = entries_[latest_];
  if (entry.is_held()) entry = {};
  if (!entry.tensor || !std::ranges::equal(entry.tensor->shape(), shape)) {
    entry.tensor.reset();
    const size_t bytes = runtime::byte_size(dtype, shape);
    if (holder_ == Holder::Caller && is_far_too_large(entry.storage, bytes)) {
      device.synchronize();  // Work in its queue may still use the block.
      entry.storage = {};
    }
    std::byte* data = entry.storage.reserve(device, bytes);
    entry.tensor =
        Tensor(dtype, {shape.begin(), shape.end()}, data, entry.storage.block(), device.location());
  }
  return *entry.tensor;
}

const Tensor& OutputPool::make(runtime::Device& device, const Parameter& output,
                               std::span<const int64_t> shape) {
  try {
    return make(device, output.dtype, shape);
  } catch (const Error& error) {
    throw Error("output \"{}\": {}", output.name, error.what());
  }
}

void drop_elements(Tensor& tensor) {
  // Of rank zero, since any other shape might need memory.
  static const Tensor dropped(DType::F32, {}, &no_elements, nullptr);
  tensor = dropped;
}

bool is_dropped(const Tensor& tensor) { return tensor.data() == &no_elements; }

}  // namespace ingot::vm
