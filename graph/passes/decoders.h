#pragma once

// The passes for narrow weights and for decoders. All leave a function for a GPU as it is.

#include <optional>

#include "graph/ops/attention.h"

namespace ingot::graph {

/// Where a product or a Gather takes a constant that is only the widening of a narrower one, quantized or of
/// 16-bit floats, has it read the narrower one. Constant folding would otherwise store the wide one.
Function keep_weights_narrow(const Function& function, const tir::Target& target);

/// In a function that attends to a cache, gives each product with a constant matrix a version for one row.
Function specialize_steps(const Function& function, const tir::Target& target);

/// Takes what `attention` takes. If the keys and values are caches with new tokens after them, however their
/// heads have been repeated, returns a CachedAttention. Else null.
Value attend_to_cache(Builder& builder, const Value& query, const Value& key, const Value& value,
                      const ElementwiseChain& before, const ElementwiseChain& after,
                      const tir::Target& target);

/// If some results are parameters with new tokens after them: the function that `vm::KeyValueCache` calls.
///
/// Each such parameter has room to spare in it, and each such result is only the new tokens, and takes the
/// parameter's name. One more parameter has no elements: its extents after the first are the caches' length.
std::optional<Function> with_cache_in_place(const Function& function, const std::string& name);

}  // namespace ingot::graph
