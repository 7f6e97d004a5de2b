#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "runtime/core/tensor.h"

namespace ingot::driver {

/// Where the tensors of a model lie. A program must keep none of that memory: it may be a mapped file that
/// someone will write into, or a small part of a message that holds all the weights.
class ModelMemory {
 public:
  void add(const Tensor& tensor);
  /// Replaces each constant that lies in it with a copy. Small ones are all copied, into one block as in an
  /// artifact, so that they too get huge pages.
  void copy_out(std::span<Tensor> constants) const;

 private:
  /// The ends of the tensors, by their starts.
  std::map<uintptr_t, uintptr_t> ends_;
};

}  // namespace ingot::driver
