#include "runtime/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/error.h"
#include "runtime/file_descriptor.h"
#include "runtime/memory.h"

namespace ingot::runtime {

MappedFile::MappedFile(const std::string& path) {
  const auto failure = [&](const char* cause) { return Error("cannot read \"{}\": {}", path, cause); };

  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.is_open() || fstat(file.number(), &status) != 0) throw failure(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw failure("it is a directory");
  if (!S_ISREG(status.st_mode)) throw failure("it is not a regular file");
  size_ = status.st_size;

  // The file is laid over readable zeros, which stay visible past its end.
  const std::shared_ptr<std::byte> space = reserve_address_space(size_ + kAlignment);
  if (!space || mprotect(space.get(), size_ + kAlignment, PROT_READ) != 0)
    throw failure(std::strerror(errno));
  if (size_ > 0) {
    if (mmap(space.get(), size_, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.number(), 0) == MAP_FAILED) {
      throw failure(std::strerror(errno));
    }
    madvise(space.get(), size_, MADV_HUGEPAGE);  // Only a hint.
  }
  start_ = space;
}

void prefault([[maybe_unused]] std::span<const std::byte> bytes) {
#ifdef MADV_POPULATE_READ
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data()) - into_page, bytes.size() + into_page, MADV_POPULATE_READ);
#endif
}

}  // namespace ingot::runtime
