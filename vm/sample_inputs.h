#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "vm/machine/signature.h"
#include "vm/named_tensors.h"

namespace ingot::vm {

using SymbolSizes = std::map<std::string, int64_t>;

/// The size of a symbol that nothing fixes: one for a first axis, which is nearly always the batch.
inline constexpr int64_t kDefaultBatchSize = 1;
inline constexpr int64_t kDefaultSize = 128;

struct SampleInputs {
  Inputs inputs;
  /// The symbols that got a default size, to tell the user. One with no name shows as "input[axis]".
  SymbolSizes assumed;
};

/// Makes up the inputs that are not `given`, the same ones every time. Floats are uniform in [-1, 1).
/// Integers and bools are mostly 1 and otherwise 0, so that they serve as token ids and as masks.
/// A symbol takes its size from a given input, else from `sizes`, else by default. Throws an Error if `sizes`
/// names a symbol that no input has, or disagrees with a given input.
SampleInputs make_sample_inputs(const Signature& signature, const Inputs& given,
                                const SymbolSizes& sizes = {});

}  // namespace ingot::vm
