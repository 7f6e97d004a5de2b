#pragma once

// Finds a decoder's caches by their form.

#include <map>

#include "graph/ir/graph.h"

namespace ingot::graph {

/// A parameter that the caller feeds from a result of the run before.
struct Cache {
  Value past;
  /// The node that adds tokens to it. Null for a cache that one run computes and later ones only read, as
  /// they do the keys and values of an encoder's output.
  const Node* extension = nullptr;
};

/// By the position of the result.
using Caches = std::map<size_t, Cache>;

/// Whether the node shows a cache with other extents but for its tokens.
bool is_view_of_tokens(const Node& node);

/// The results that are parameters with more tokens.
Caches find_caches(const Function& function);

/// The same for a merged export, which ends in a Branch between a first step and a later one. The nodes are a
/// body's.
Caches find_merged_caches(const Function& function);

}  // namespace ingot::graph
