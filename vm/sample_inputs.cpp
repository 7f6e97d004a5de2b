#include "vm/sample_inputs.h"

#include <algorithm>
#include <random>
#include <set>

#include "runtime/core/text.h"

namespace ingot::vm {
namespace {

/// The name under which a size can be set, or nothing for a fixed size.
std::optional<std::string> symbol_of(const Parameter& parameter, size_t axis) {
  const auto* symbol = std::get_if<std::string>(&parameter.shape[axis]);
  if (symbol == nullptr) return std::nullopt;
  return symbol->empty() ? fmt::format("{}[{}]", parameter.name, axis) : *symbol;
}

void check_symbols_exist(const Signature& signature, const SymbolSizes& sizes) {
  std::set<std::string> symbols;
  for (const Parameter& parameter : signature.inputs) {
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      if (const auto symbol = symbol_of(parameter, axis)) symbols.insert(*symbol);
    }
  }
  for (const auto& [symbol, size] : sizes) {
    if (!symbols.contains(symbol)) {
      throw Error("the model has no symbolic dimension \"{}\"; its symbolic dimensions: {}", symbol,
                  runtime::quoted_names(symbols));
    }
  }
}

/// Adds the sizes that the given inputs imply. Inputs that do not fit are left for the run to report.
SymbolSizes bind_symbols(const Signature& signature, const Inputs& given, const SymbolSizes& sizes) {
  SymbolSizes bound = sizes;
  for (const auto& [name, tensor] : given) {
    const Parameter& parameter = signature.inputs[find_input(signature, name)];
    if (parameter.shape.size() != tensor.shape().size()) continue;
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const auto symbol = symbol_of(parameter, axis);
      if (!symbol) continue;
      const int64_t size = tensor.shape()[axis];
      if (sizes.contains(*symbol) && sizes.at(*symbol) != size) {
        throw Error("\"{}\" is set to {}, but input \"{}\" makes it {}", *symbol, sizes.at(*symbol), name,
                    size);
      }
      bound.emplace(*symbol, size);
    }
  }
  return bound;
}

/// Digits, which also suit a model that casts its strings to numbers.
Tensor random_strings(std::vector<int64_t> shape, std::mt19937& generator) {
  std::vector<std::string> strings(Tensor::empty(DType::String, shape).size());
  for (std::string& text : strings) text = std::to_string(generator() % 100);
  return Tensor::from_strings(std::move(shape), strings);
}

Tensor random_tensor(DType dtype, std::vector<int64_t> shape, std::mt19937& generator) {
  if (dtype == DType::String) return random_strings(std::move(shape), generator);
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  auto* const start = static_cast<std::byte*>(tensor.data());
  for (std::byte *element = start, *end = start + tensor.bytes(); element != end; element += size_of(dtype)) {
    if (is_float(dtype)) {
      store_number(dtype, element, static_cast<double>(generator() >> 8) * 0x1p-23 - 1);
    } else {
      // The first is always 1: a lone integer is often a count or a divisor, and no mask should hide
      // everything.
      store_integer(dtype, element, element == start || generator() % 8 != 0 ? 1 : 0);
    }
  }
  return tensor;
}

}  // namespace

SampleInputs make_sample_inputs(const Signature& signature, const Inputs& given, const SymbolSizes& sizes) {
  check_symbols_exist(signature, sizes);
  SymbolSizes bound = bind_symbols(signature, given, sizes);
  SampleInputs sample{given};
  std::mt19937 generator;
  for (const Parameter& parameter : signature.inputs) {
    if (given.contains(parameter.name)) continue;
    std::vector<int64_t> shape;
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const auto symbol = symbol_of(parameter, axis);
      if (symbol && !bound.contains(*symbol)) {
        bound[*symbol] = sample.assumed[*symbol] = axis == 0 ? kDefaultBatchSize : kDefaultSize;
      }
      shape.push_back(symbol ? bound[*symbol] : std::get<int64_t>(parameter.shape[axis]));
    }
    sample.inputs[parameter.name] = random_tensor(parameter.dtype, std::move(shape), generator);
  }
  return sample;
}

}  // namespace ingot::vm
