#include "vm/machine/destinations.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace ingot::vm {
namespace {

uintptr_t start_of(const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data()); }

bool overlap(const Tensor& one, const Tensor& other) {
  return std::max(start_of(one), start_of(other)) <
         std::min(start_of(one) + one.bytes(), start_of(other) + other.bytes());
}

}  // namespace

void check_output_count(const Signature& signature, size_t count) {
  if (count != signature.outputs.size()) {
    throw Error("the number of outputs is {}, but the model gives {}: {}", count, signature.outputs.size(),
                runtime::quoted_names(signature.outputs, &Parameter::name));
  }
}

void check_destinations(const Signature& signature, std::span<const Tensor> inputs,
                        std::span<const Tensor> destinations) {
  check_output_count(signature, destinations.size());
  for (size_t index = 0; index < destinations.size(); ++index) {
    const Parameter& output = signature.outputs[index];
    const Tensor& destination = destinations[index];
    if (output.dtype == DType::String)
      throw Error("output \"{}\" holds strings, which cannot be written into a given tensor", output.name);
    if (destination.dtype() != output.dtype) {
      throw Error("output \"{}\": it is {}, but the tensor given for it is {}", output.name,
                  type_name(output), destination.type_name());
    }
    if (start_of(destination) % size_of(output.dtype) != 0) {
      throw Error("output \"{}\" is not aligned to the size of its elements", output.name);
    }
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (overlap(destination, inputs[input]))
        throw Error("output \"{}\" overlaps input \"{}\"", output.name, signature.inputs[input].name);
    }
    for (size_t earlier = 0; earlier < index; ++earlier) {
      if (overlap(destination, destinations[earlier]))
        throw Error("output \"{}\" overlaps output \"{}\"", output.name, signature.outputs[earlier].name);
    }
  }
}

}  // namespace ingot::vm
