#include "runtime/platform/file_descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace ingot::runtime {

FileDescriptor::~FileDescriptor() {
  if (is_open()) ::close(number_);
}

bool FileDescriptor::write_all(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

bool FileDescriptor::close() { return ::close(std::exchange(number_, -1)) == 0; }

}  // namespace ingot::runtime
