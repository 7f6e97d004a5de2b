#include "runtime/platform/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "runtime/core/error.h"

namespace ingot::runtime {
namespace {

std::shared_ptr<std::byte> allocate_small(size_t bytes) {
  void* block = std::aligned_alloc(kAlignment, bytes);
  if (block == nullptr) return nullptr;
  return {static_cast<std::byte*>(block), [](std::byte* start) { std::free(start); }};
}

std::shared_ptr<std::byte> allocate_large(size_t bytes) {
  std::shared_ptr<std::byte> block = reserve_address_space(bytes);
  if (!block || mprotect(block.get(), bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
  madvise(block.get(), bytes, MADV_HUGEPAGE);  // Only a hint.
  return block;
}

}  // namespace

std::shared_ptr<std::byte> reserve_address_space(size_t bytes) {
  const size_t length = bytes + kHugePageBytes;
  void* region = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(region);
  return {static_cast<std::byte*>(region) + (round_up(address, kHugePageBytes) - address),
          [region, length](std::byte*) { munmap(region, length); }};
}

std::shared_ptr<std::byte> allocate_host(size_t bytes) {
  std::shared_ptr<std::byte> block;
  if (bytes <= PTRDIFF_MAX) {
    const size_t padded = round_up(bytes, kAlignment) + kAlignment;
    block = padded < kHugePageBytes ? allocate_small(padded) : allocate_large(padded);
  }
  if (!block) throw Error("out of memory: cannot allocate {} bytes", bytes);
  return block;
}

}  // namespace ingot::runtime
