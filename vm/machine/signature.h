#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "vm/named_tensors.h"

namespace ingot::vm {

/// A fixed size or a symbol. All uses of a symbol among the inputs must get the same size, except for the
/// empty symbol, which takes any. An output's symbols are only for display, and may be formulas.
using Dimension = std::variant<int64_t, std::string>;

/// An input or an output.
struct Parameter {
  std::string name;
  DType dtype;
  std::vector<Dimension> shape;
};

struct Signature {
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
};

/// Such as "f32[batch, 3, 224, 224]".
std::string type_name(const Parameter& parameter);

/// The position of the input with this name. Throws an Error, with the names that there are, if none has it.
size_t find_input(const Signature& signature, std::string_view name);

/// The inputs in the signature's order. Throws an Error for a name that is unknown or missing.
std::vector<Tensor> order_inputs(const Signature& signature, const Inputs& inputs);

/// Throws an Error unless the inputs have the signature's dtypes and shapes. Allocates nothing if they do.
void check_inputs(const Signature& signature, std::span<const Tensor> inputs);

}  // namespace ingot::vm
