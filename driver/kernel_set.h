#pragma once

#include <unordered_map>

#include "graph/ir/instructions.h"

namespace ingot::driver {

/// The distinct kernels of some legalized functions. A model repeats its layers, and each is compiled once.
class KernelSet {
 public:
  struct Kernel {
    /// Its name is unique in the set.
    tir::Function program;
    /// The first of its calls.
    std::shared_ptr<const graph::CallKernel> call;
  };

  void add(const graph::Function& function);

  const std::vector<Kernel>& kernels() const { return kernels_; }
  size_t index_of(const graph::CallKernel& call) const { return by_call_.at(&call); }

 private:
  std::vector<Kernel> kernels_;
  std::unordered_map<std::string, size_t> by_text_;
  std::unordered_map<const graph::CallKernel*, size_t> by_call_;
};

}  // namespace ingot::driver
