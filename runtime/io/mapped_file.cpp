#include "runtime/io/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runtime/io/input_file.h"
#include "runtime/platform/memory.h"

namespace ingot::runtime {

MappedFile::MappedFile(const std::string& path) {
  const InputFile file(path);
  size_ = file.size();

  // The file is laid over readable zeros, which stay visible past its end.
  const std::shared_ptr<std::byte> space = reserve_address_space(size_ + kAlignment);
  if (!space || mprotect(space.get(), size_ + kAlignment, PROT_READ) != 0) file.fail(std::strerror(errno));
  if (size_ > 0) {
    if (mmap(space.get(), size_, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.descriptor(), 0) == MAP_FAILED) {
      file.fail(std::strerror(errno));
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
