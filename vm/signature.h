#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime/dtype.h"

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

}  // namespace ingot::vm
