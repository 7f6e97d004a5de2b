#include "vm/machine/signature.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace ingot::vm {
namespace {

using runtime::quoted_names;

/// The compiler takes this bound on a size for granted. Only an empty tensor can pass it.
constexpr int64_t kLargestSize = int64_t{1} << 48;

std::string describe(const Dimension& dimension) {
  if (const auto* size = std::get_if<int64_t>(&dimension)) return std::to_string(*size);
  const auto& symbol = std::get<std::string>(dimension);
  return symbol.empty() ? "?" : symbol;
}

[[noreturn]] void reject(const Parameter& parameter, const Tensor& tensor, const std::string& cause) {
  throw Error("input \"{}\" {}\n  expected: {}   given: {}", parameter.name, cause, type_name(parameter),
              tensor.type_name());
}

void check_input(const Parameter& parameter, const Tensor& tensor) {
  if (tensor.dtype() != parameter.dtype) {
    reject(parameter, tensor,
           fmt::format("has dtype {}, but the model takes {}", name_of(tensor.dtype()),
                       name_of(parameter.dtype)));
  }
  if (tensor.shape().size() != parameter.shape.size()) {
    reject(parameter, tensor,
           fmt::format("has rank {}, but the model takes rank {}", tensor.shape().size(),
                       parameter.shape.size()));
  }
  for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
    const auto* size = std::get_if<int64_t>(&parameter.shape[axis]);
    if (size != nullptr && *size != tensor.shape()[axis]) {
      reject(
          parameter, tensor,
          fmt::format("has size {} on axis {}, but the model takes {}", tensor.shape()[axis], axis, *size));
    }
    if (tensor.shape()[axis] > kLargestSize)
      reject(parameter, tensor, fmt::format("has a size of more than 2^48 on axis {}", axis));
  }
  if (reinterpret_cast<uintptr_t>(tensor.data()) % size_of(tensor.dtype()) != 0) {
    throw Error("input \"{}\" is not aligned to the size of its elements", parameter.name);
  }
}

/// Compares one use of a symbol with its first use.
void check_symbol(const Signature& signature, std::span<const Tensor> inputs, size_t input, size_t axis) {
  const Dimension& symbol = signature.inputs[input].shape[axis];
  for (size_t first = 0;; ++first) {
    const std::vector<Dimension>& shape = signature.inputs[first].shape;
    const size_t first_axis = std::find(shape.begin(), shape.end(), symbol) - shape.begin();
    if (first_axis == shape.size()) continue;
    const int64_t bound = inputs[first].shape()[first_axis];
    const int64_t size = inputs[input].shape()[axis];
    if (size == bound) return;
    reject(signature.inputs[input], inputs[input],
           fmt::format("makes \"{}\" {} on axis {}, but input \"{}\" makes it {} on axis {}; if they may "
                       "differ, compile with --untie {}",
                       describe(symbol), size, axis, signature.inputs[first].name, bound, first_axis,
                       describe(symbol)));
  }
}

}  // namespace

std::string type_name(const Parameter& parameter) {
  return fmt::format("{}[{}]", name_of(parameter.dtype), runtime::join(parameter.shape, ", ", describe));
}

size_t find_input(const Signature& signature, std::string_view name) {
  for (size_t position = 0; position < signature.inputs.size(); ++position) {
    if (signature.inputs[position].name == name) return position;
  }
  throw Error("the model has no input \"{}\"; its inputs: {}", name,
              quoted_names(signature.inputs, &Parameter::name));
}

std::vector<Tensor> order_inputs(const Signature& signature, const Inputs& inputs) {
  // A misspelt name is also a missing one, and the spelling is the better thing to report.
  for (const auto& [name, tensor] : inputs) find_input(signature, name);
  std::vector<Tensor> ordered;
  ordered.reserve(inputs.size());
  for (const Parameter& parameter : signature.inputs) {
    const auto found = inputs.find(parameter.name);
    if (found == inputs.end()) {
      throw Error("input \"{}\" ({}) is missing; the model's inputs: {}", parameter.name,
                  type_name(parameter), quoted_names(signature.inputs, &Parameter::name));
    }
    ordered.push_back(found->second);
  }
  return ordered;
}

void check_inputs(const Signature& signature, std::span<const Tensor> inputs) {
  if (inputs.size() != signature.inputs.size()) {
    throw Error("the number of inputs is {}, but the model takes {}: {}", inputs.size(),
                signature.inputs.size(), quoted_names(signature.inputs, &Parameter::name));
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Parameter& parameter = signature.inputs[input];
    check_input(parameter, inputs[input]);
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const auto* symbol = std::get_if<std::string>(&parameter.shape[axis]);
      if (symbol != nullptr && !symbol->empty()) check_symbol(signature, inputs, input, axis);
    }
  }
}

}  // namespace ingot::vm
