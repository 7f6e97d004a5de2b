#pragma once

#include "frontend/datum.h"

namespace ingot::frontend {

/// Turns pairs of each head's first elements, by angles whose cosines and sines are [batch, length, pairs].
/// The input has rank 4, with the heads last but one or two, and the tokens at axis `time`.
Value rotate_pairs(Builder& builder, const Value& input, size_t time, const Value& cosines,
                   const Value& sines, bool is_interleaved);

}  // namespace ingot::frontend
