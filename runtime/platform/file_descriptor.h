#pragma once

#include <cstddef>
#include <span>

namespace ingot::runtime {

/// Owns a POSIX file descriptor. A negative number stands for none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  /// Each returns false on failure, and leaves the cause in `errno`.
  [[nodiscard]] bool write_all(std::span<const std::byte> bytes) const;
  [[nodiscard]] bool close();

 private:
  int number_;
};

}  // namespace ingot::runtime
