#include "vm/machine/transfers.h"

#include <algorithm>

#include "runtime/cuda/code.h"

namespace ingot::vm {

using runtime::CopyDirection;

Transfers::Transfers(const Signature& signature, runtime::Device& device, runtime::Device& host,
                     std::vector<bool> stay)
    : signature_(signature),
      device_(device),
      host_(host),
      stay_(std::move(stay)),
      input_pools_(signature.inputs.size(), OutputPool(OutputPool::Holder::Machine)),
      inputs_(signature.inputs.size()),
      outputs_(signature.outputs.size()) {}

bool Transfers::is_usable(const Tensor& tensor) const {
  const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data()) % runtime::cuda::kBufferAlignment == 0;
  return tensor.location() == device_.location() && (tensor.location().is_host() || is_aligned);
}

void Transfers::require_reachable(const Tensor& tensor, std::string_view role,
                                  const Parameter& parameter) const {
  if (tensor.location().is_host() || tensor.location() == device_.location()) return;
  throw Error("{} \"{}\" is on {}, but the model runs on {}", role, parameter.name, tensor.location().name(),
              device_.location().name());
}

std::span<const Tensor> Transfers::bring_in(std::span<const Tensor> inputs) {
  if (std::ranges::all_of(inputs, [&](const Tensor& input) { return is_usable(input); })) return inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    require_reachable(input, "input", signature_.inputs[index]);
    Tensor& ready = inputs_[index];
    if (is_usable(input)) {
      // With no owner, so that the VM keeps nothing of the caller's alive.
      if (ready.data() != input.data() || ready.shape() != input.shape())
        ready = Tensor(input.dtype(), input.shape(), input.data(), nullptr, input.location());
      continue;
    }
    drop_elements(ready);
    ready = input_pools_[index].make(device_, input.dtype(), input.shape());
    device_.copy(ready.data(), input.data(), input.bytes(),
                 input.location().is_host() ? CopyDirection::ToDevice : CopyDirection::WithinDevice);
  }
  return inputs_;
}

const Tensor* Transfers::direct(size_t output, const Tensor* destination) {
  const Parameter& parameter = signature_.outputs[output];
  const bool is_wanted_on_host = destination != nullptr ? destination->location().is_host()
                                                        : !stay_[output] || parameter.dtype == DType::String;
  const bool is_fetched = is_wanted_on_host && !device_.location().is_host();
  outputs_[output].is_fetched = is_fetched;
  outputs_[output].pool.set_destination(is_fetched ? destination : nullptr);
  if (destination == nullptr || is_fetched) return nullptr;
  require_reachable(*destination, "output", parameter);
  if (!is_usable(*destination))
    throw Error("output \"{}\" is not aligned to {} bytes", parameter.name, runtime::cuda::kBufferAlignment);
  return destination;
}

void Transfers::take_out(std::span<Tensor> results) {
  for (size_t index = 0; index < results.size(); ++index) {
    Tensor& result = results[index];
    if (outputs_[index].is_fetched) {
      const Tensor& copy = outputs_[index].pool.make(host_, signature_.outputs[index], result.shape());
      device_.copy(copy.data(), result.data(), result.bytes(), CopyDirection::ToHost);
      result = copy;
    }
    if (result.dtype() == DType::String) result = result.clone();
  }
}

void Transfers::release_memory() {
  for (OutputPool& pool : input_pools_) pool.release_memory();
  for (Output& output : outputs_) output.pool.release_memory();
  std::ranges::for_each(inputs_, drop_elements);
}

}  // namespace ingot::vm
