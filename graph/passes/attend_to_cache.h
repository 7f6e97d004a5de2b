#pragma once

#include "graph/ops/attention.h"

namespace ingot::graph {

/// Takes attention with no cache, and its query, keys and values. If the last two are caches with new tokens
/// after them, however their heads have been repeated, has the operator and `inputs` read those where they
/// lie.
void attend_to_cache(Builder& builder, Attention& op, std::vector<Value>& inputs);

}  // namespace ingot::graph
