#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "runtime/platform/file_descriptor.h"

namespace ingot::runtime {

/// Writes a file that appears whole or not at all. The bytes go to a new file in the same folder, which
/// `commit` renames. So a failure leaves an older file as it was, and a process that has that file mapped is
/// not disturbed. Where the file system allows, the new file has no name until then, so that even a process
/// that is killed leaves nothing behind.
///
/// Symbolic links are followed, and an older file's permissions are kept. A device, a pipe or one of the
/// process's descriptors, such as /dev/stdout, is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  /// Discards what was not committed.
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  /// These return a descriptor, or -1 with the cause in `errno`.
  int open_for_path();
  int create_beside_destination(unsigned permissions);
  [[noreturn]] void fail() const;

  std::string path_;
  std::string destination_;     // Where `path_` leads, after symbolic links. Empty if it is written directly.
  std::string temporary_path_;  // Empty while the new file has no name of its own.
  bool replaces_file_ = false;
  FileDescriptor file_;  // Last, since opening it sets the others.
};

/// Writes a whole file as `AtomicFile` does.
void write_file(const std::string& path, std::string_view contents);

}  // namespace ingot::runtime
