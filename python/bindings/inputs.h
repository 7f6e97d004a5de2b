#pragma once

#include <cstddef>
#include <span>

#include "python/bindings/bindings.h"
#include "vm/machine/signature.h"

// What the user passes in, besides single arrays.

namespace ingot::python {

/// Converts each value with `to_tensor`, and names the input in an error. The signature may be null.
vm::Inputs to_inputs(const nb::dict& given, const vm::Signature* signature);

inline std::span<const std::byte> to_span(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

}  // namespace ingot::python
