#pragma once

#include <string>

#include "runtime/core/tensor.h"
#include "runtime/platform/file_descriptor.h"

namespace ingot::driver {

/// Copies tensors that may never be needed again into a file, where they take no memory until they are read.
/// The file has no name, so nobody can change it, and it goes with the last tensor or with the process.
class TensorShelf {
 public:
  /// With an empty `folder`, nothing is written.
  explicit TensorShelf(const std::string& folder);

  /// A read-only copy, which outlives the shelf. It is in memory if it is small or the file cannot take it.
  Tensor keep(const Tensor& tensor);

 private:
  runtime::FileDescriptor file_;
  bool has_room_;
  size_t end_ = 0;
};

}  // namespace ingot::driver
