#pragma once

#include <functional>

#include "codegen/kernel.h"
#include "graph/ir/graph.h"
#include "tir/database/record.h"

namespace ingot::driver {

/// How the tuner takes part in a compilation. Each member may be empty.
struct TunerHooks {
  /// To follow in place of a database's winners, by kernel.
  std::map<std::string, tir::Record> winners;
  /// Shown each function, and each body of a branch or loop, with the kernels that it gets by default.
  std::function<void(const graph::Function&, const tir::Target&)> on_kernels;
  /// Stands between a distinct kernel and its compilation. Several threads call it at once.
  std::function<codegen::CompiledKernel(const tir::Function&,
                                        const std::function<codegen::CompiledKernel()>&)>
      around_kernel;
};

}  // namespace ingot::driver
