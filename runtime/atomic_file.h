#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "runtime/file_descriptor.h"

namespace ingot::runtime {

/// Writes a file that appears whole or not at all. The bytes go to a temporary file beside it, which
/// `commit` renames. So a failure leaves an older file as it was, and a process that has that file mapped
/// is not disturbed. A device or a pipe, such as /dev/null, is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  /// Discards what was not committed.
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string destination_;     // Where `path_` leads, after symbolic links.
  std::string temporary_path_;  // Empty when there is nothing to rename.
  FileDescriptor file_;
};

/// Writes a whole file as `AtomicFile` does.
void write_file(const std::string& path, std::string_view contents);

}  // namespace ingot::runtime
