#pragma once

#include "runtime/host/frame.h"

// The runtime's own host functions. Their names, attributes and meanings are part of the artifact's format,
// which docs/internals/artifact.md states.

namespace ingot::runtime {

inline constexpr std::string_view kBuiltInPrefix = "ingot.";

// In strings.cpp.
BoundHostFunction bind_concatenate(const HostAttributes& attributes);
BoundHostFunction bind_equal(const HostAttributes& attributes);
BoundHostFunction bind_find(const HostAttributes& attributes);
BoundHostFunction bind_match(const HostAttributes& attributes);
BoundHostFunction bind_normalize(const HostAttributes& attributes);

// In numbers.cpp.
BoundHostFunction bind_format(const HostAttributes& attributes);
BoundHostFunction bind_parse(const HostAttributes& attributes);

// In tokens.cpp.
BoundHostFunction bind_split(const HostAttributes& attributes);
BoundHostFunction bind_tokenize(const HostAttributes& attributes);

// In ngrams.cpp.
BoundHostFunction bind_count_ngrams(const HostAttributes& attributes);

}  // namespace ingot::runtime
