#pragma once

#include "graph/ir/instructions.h"
#include "runtime/host/attributes.h"

namespace ingot::graph {

/// A call of a function that the runtime or the user's program supplies: see runtime/host/function.h.
struct CallHost final : Instruction {
  std::string name() const override { return "call_host"; }
  std::string attributes() const override { return function; }
  /// Later nodes may need the sizes that it binds, even if not its outputs.
  bool has_effect() const override { return !sizes.empty(); }

  std::string function;
  HostAttributes function_attributes;
  /// The extents of the outputs that the function chooses.
  std::vector<tir::Var> sizes;
};

}  // namespace ingot::graph
