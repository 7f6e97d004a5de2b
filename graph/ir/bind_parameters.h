#pragma once

#include <map>
#include <string>

#include "graph/ir/graph.h"

namespace ingot::graph {

/// Turns the parameters of these names into constants, which the compiler can then fold and pack, and which
/// the artifact holds. The others stay inputs, to be passed at run time.
/// Throws Error if a name is no parameter's, or a tensor's type is not exactly the parameter's.
Function bind_parameters(const Function& function, const std::map<std::string, Tensor>& values);

}  // namespace ingot::graph
