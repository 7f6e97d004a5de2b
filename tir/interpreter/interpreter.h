#pragma once

#include <functional>
#include <map>
#include <span>

#include "runtime/core/tensor.h"
#include "tir/ir/scalar.h"
#include "tir/ir/stmt.h"

namespace ingot::tir {

/// An argument of a Call: `pointer` for an address, else `scalar`.
struct CallArgument {
  Scalar scalar;
  void* pointer = nullptr;
};
/// Stand-ins for the C functions that a program calls, by name.
using ExternalFunctions = std::map<std::string, std::function<void(std::span<const CallArgument>)>>;

/// Runs a tensor program at any stage of lowering, slowly and with every check: the oracle for schedules and
/// for the code generator. `arguments` match the parameters, outputs included, in dtype and in number of
/// elements, and `sizes` match the sizes.
///
/// Throws Error on an access out of bounds, a race, or a use of a temporary's element that was never written.
/// Such an element may be computed with and stored in temporaries, as the spare lanes of a vector are; it is
/// used when it reaches a parameter, an index, a branch or a call. docs/internals/tir.md says what counts as
/// a race.
///
/// Returns zero, or stops at a CheckedIndex that fails and returns its code.
int interpret(const Function& function, std::span<const Tensor> arguments,
              std::span<const int64_t> sizes = {}, const ExternalFunctions& externals = {});

}  // namespace ingot::tir
