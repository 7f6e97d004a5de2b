#include "runtime/io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runtime/core/error.h"

namespace ingot::runtime {
namespace {

/// Where there are no huge pages, this nearly halves the time to fill new memory: one call replaces many
/// faults.
void take_pages([[maybe_unused]] std::span<std::byte> bytes) {
#ifdef MADV_POPULATE_WRITE
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(bytes.data() - into_page, bytes.size() + into_page, MADV_POPULATE_WRITE);  // Only a hint.
#endif
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::string& path)
    : path_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_.is_open() || fstat(file_.number(), &status) != 0) fail(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail("it is a directory");
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(size_t offset, std::span<std::byte> destination) const {
  take_pages(destination);
  while (!destination.empty()) {
    const ssize_t count =
        pread(file_.number(), destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count == 0) fail("it was cut short while it was being read");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(std::strerror(errno));
    offset += count;
    destination = destination.subspan(count);
  }
}

void InputFile::fail(const char* cause) const { throw Error("cannot read \"{}\": {}", path_, cause); }

}  // namespace ingot::runtime
