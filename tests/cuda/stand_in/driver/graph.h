#pragma once

#include <span>

#include "tests/cuda/stand_in/driver/driver.h"

namespace ingot::stand_in {

/// Adds a node to a graph, and gives its handle. The dependencies must be distinct nodes of that graph.
Handle add_node(Driver& driver, Handle graph, std::span<const Handle> dependencies, Work work);

}  // namespace ingot::stand_in
