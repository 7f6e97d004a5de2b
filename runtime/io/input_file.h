#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "runtime/platform/file_descriptor.h"

namespace ingot::runtime {

/// A regular file that is open for reading. Its Errors name the path and the cause.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  /// When it was opened.
  size_t size() const { return size_; }
  int descriptor() const { return file_.number(); }
  /// Fills all of `destination`. Any number of threads may read at once.
  void read(size_t offset, std::span<std::byte> destination) const;
  [[noreturn]] void fail(const char* cause) const;

 private:
  std::string path_;
  FileDescriptor file_;
  size_t size_ = 0;
};

}  // namespace ingot::runtime
