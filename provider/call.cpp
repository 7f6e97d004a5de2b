#include "provider/call.h"

#include <algorithm>

#include "provider/graph_reader.h"
#include "provider/values.h"

namespace ingot::provider {
namespace {

std::optional<size_t> position_in(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

}  // namespace

Wiring::Wiring(Ort::ConstNode node, const std::vector<std::string>& input_names,
               const std::vector<std::string>& output_names) {
  const std::vector<std::string> given = names_of(node.GetInputs());
  for (const std::string& name : input_names) {
    const std::optional<size_t> position = position_in(given, name);
    if (!position) throw Error(R"(ONNX Runtime does not pass "{}" to the partition that reads it)", name);
    inputs.push_back(*position);
  }
  const std::vector<std::string> wanted = names_of(node.GetOutputs());
  for (const std::string& name : output_names) outputs.push_back(position_in(wanted, name));
}

Call::Call(OrtKernelContext* context, const Wiring& wiring, const OrtRunOptions* options)
    : context_(context), wiring_(wiring), options_(options), places_(wiring.outputs.size()) {
  inputs_.reserve(wiring.inputs.size());
  for (const size_t position : wiring.inputs) inputs_.push_back(borrow(context_.GetInput(position)));
}

void* Call::place(size_t output, std::span<const int64_t> shape) {
  if (!wiring_.outputs[output]) return nullptr;
  Ort::UnownedValue value = context_.GetOutput(*wiring_.outputs[output], shape.data(), shape.size());
  void* address = value.GetTensorMutableRawData();
  const auto start = reinterpret_cast<uintptr_t>(address);
  const uintptr_t end = start + value.GetTensorSizeInBytes();
  // A program may bind one buffer as both, as decoders do with their caches.
  const auto overlaps = [&](const Tensor& input) {
    const auto other = reinterpret_cast<uintptr_t>(input.data());
    return other < end && start < other + input.bytes();
  };
  if (start == end || start % alignof(int64_t) != 0 || std::ranges::any_of(inputs_, overlaps)) return nullptr;
  return places_[output] = address;
}

void Call::deliver(size_t output, const Tensor& result) {
  if (!wiring_.outputs[output] || (places_[output] != nullptr && places_[output] == result.data())) return;
  copy_into(context_.GetOutput(*wiring_.outputs[output], result.shape()), result);
}

}  // namespace ingot::provider
