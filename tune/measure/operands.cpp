#include "tune/measure/operands.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/shape.h"
#include "runtime/platform/memory.h"
#include "tir/interpreter/trial.h"
#include "tune/measure/job.h"
#include "vm/sample_inputs.h"

namespace ingot::tune {
namespace {

/// A longer ring would leave weights no colder.
size_t longest_ring(Location location) {
  constexpr int64_t kLeast = 64 << 20;
  constexpr int64_t kMost = 256 << 20;
  return location.is_host() ? std::clamp<int64_t>(2 * sysconf(_SC_LEVEL3_CACHE_SIZE), kLeast, kMost) : kMost;
}

std::vector<int64_t> shape_of(const vm::Parameter& parameter) {
  std::vector<int64_t> shape;
  for (const auto& extent : parameter.shape) shape.push_back(std::get<int64_t>(extent));
  return shape;
}

/// Wider integers may be indices, and bools masks.
bool takes_any_value(DType dtype) { return is_float(dtype) || dtype == DType::I8 || dtype == DType::U8; }

bool is_weight(const vm::Parameter& parameter) {
  return parameter.name.starts_with(kWeightPrefix) && takes_any_value(parameter.dtype);
}

/// Drawing each element would take longer than the trial. The period is a prime, and so no tensor's stride.
Tensor random_elements(DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  constexpr int64_t kPeriod = 16381;
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  const Tensor period = tir::random_tensor(dtype, {std::min(kPeriod, tensor.size())}, seed);
  for (size_t at = 0, end = tensor.bytes(); at < end; at += period.bytes())
    std::memcpy(static_cast<std::byte*>(tensor.data()) + at, period.data(),
                std::min(period.bytes(), end - at));
  return tensor;
}

void touch(const std::byte* begin, const std::byte* end) {
  for (; begin < end; begin += runtime::kAlignment) *static_cast<const volatile std::byte*>(begin);
}

}  // namespace

void Operands::prepare(Location location, size_t model_weight_bytes) {
  const size_t ring_bytes = std::min(model_weight_bytes, longest_ring(location));
  if (location != location_ || ring_bytes != ring_bytes_) rings_.clear();
  location_ = location;
  ring_bytes_ = ring_bytes;
  shared_.clear();
  if (!location.is_host() || ring_bytes == longest_ring(location)) return;
  // A small model's weights stay in the last cache, from which compiling the candidate has pushed the ring.
  for (const auto& [dtype, ring] : rings_) {
    const auto* start = static_cast<const std::byte*>(ring.elements.data());
    touch(start + ring.next_byte, start + ring.elements.bytes());
    touch(start, start + ring.next_byte);
  }
}

std::vector<Tensor> Operands::inputs_for(const vm::Signature& signature) {
  std::vector<Tensor> inputs;
  for (const vm::Parameter& parameter : signature.inputs) {
    if (is_weight(parameter)) {
      inputs.push_back(next_weight(parameter));
      continue;
    }
    const std::vector<int64_t> shape = shape_of(parameter);
    const auto [shared, is_new] =
        shared_.try_emplace(parameter.name + runtime::type_name(parameter.dtype, shape));
    if (is_new) {
      const Tensor input =
          takes_any_value(parameter.dtype)
              ? random_elements(parameter.dtype, shape, shared_.size())
              : vm::make_sample_inputs({.inputs = {parameter}}, {}).inputs.at(parameter.name);
      shared->second = input.to(location_);
    }
    inputs.push_back(shared->second);
  }
  return inputs;
}

void Operands::renew_weights(const vm::Signature& signature, std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_weight(signature.inputs[i])) inputs[i] = next_weight(signature.inputs[i]);
  }
}

std::vector<Tensor> Operands::outputs_for(const vm::Signature& signature) const {
  std::vector<Tensor> outputs;
  for (const vm::Parameter& parameter : signature.outputs) {
    const Tensor output = Tensor::empty(parameter.dtype, shape_of(parameter));
    // As a float of any width, this is a NaN.
    std::memset(output.data(), 0xff, output.bytes());
    outputs.push_back(output.to(location_));
  }
  return outputs;
}

Tensor Operands::next_weight(const vm::Parameter& parameter) {
  constexpr size_t kAlignment = 256;
  const std::vector<int64_t> shape = shape_of(parameter);
  const size_t bytes = runtime::round_up(runtime::byte_size(parameter.dtype, shape) + 1, kAlignment);
  Ring& ring = rings_[parameter.dtype];
  if (ring.elements.bytes() < bytes) {
    const auto count = static_cast<int64_t>(std::max(ring_bytes_, bytes) / size_of(parameter.dtype));
    ring = {random_elements(parameter.dtype, {count}, 0).to(location_)};
  }
  if (ring.next_byte + bytes > ring.elements.bytes()) ring.next_byte = 0;
  std::byte* start = static_cast<std::byte*>(ring.elements.data()) + ring.next_byte;
  ring.next_byte += bytes;
  return {parameter.dtype, shape, start, std::make_shared<Tensor>(ring.elements), location_};
}

}  // namespace ingot::tune
