#include "tests/vm/allocations.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <new>

namespace ingot::vm {
namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> releases = 0;
thread_local Shortage* current = nullptr;

// These are relaxed, or they would order the threads and so hide races from TSan.
void* allocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  void* block = nullptr;
  if (Shortage::refuses() || posix_memalign(&block, alignment, bytes) != 0) return nullptr;
  allocations.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void release(void* block) {
  if (block != nullptr) releases.fetch_add(1, std::memory_order_relaxed);
  std::free(block);
}

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

int64_t allocation_count() { return allocations; }

void Shortage::during(const std::function<void()>& action) {
  const std::unique_ptr<Shortage, void (*)(Shortage*)> scope(this, [](Shortage*) { current = nullptr; });
  if (!has_struck()) current = this;
  action();
}

bool Shortage::refuses() {
  if (current == nullptr || --current->left_ >= 0) return false;
  if (!current->lasts_) current = nullptr;
  errno = ENOMEM;
  return true;
}

int64_t for_each_shortage(const std::function<void(Shortage&)>& scenario) {
  Shortage none(INT64_MAX, false);
  scenario(none);  // What is made once for the whole process is no leak.
  for (int64_t granted = 0;; ++granted) {
    for (const bool lasts : {false, true}) {
      Shortage shortage(granted, lasts);
      const int64_t before = allocations - releases;
      scenario(shortage);
      const int64_t after = allocations - releases;
      if (testing::Test::HasFailure() || after != before) {
        ADD_FAILURE() << "request " << granted << (lasts ? " and all after it" : " alone") << " failed, and "
                      << after - before << " blocks are left over";
      }
      if (testing::Test::HasFailure() || !shortage.has_struck()) return granted;
    }
  }
}

}  // namespace ingot::vm

using ingot::vm::allocate;
using ingot::vm::or_throw;
using ingot::vm::release;
using ingot::vm::Shortage;

void* operator new(size_t bytes) { return or_throw(allocate(bytes)); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return allocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return or_throw(allocate(bytes, static_cast<size_t>(alignment)));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { release(block); }

// The linker's --wrap sends our code's calls here.
extern "C" {

decltype(aligned_alloc) __real_aligned_alloc;
decltype(mmap) __real_mmap;
decltype(mprotect) __real_mprotect;
decltype(pthread_create) __real_pthread_create;

void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return Shortage::refuses() ? nullptr : __real_aligned_alloc(alignment, bytes);
}

void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return Shortage::refuses() ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, file, offset);
}

int __wrap_mprotect(void* address, size_t bytes, int protection) {
  return Shortage::refuses() ? -1 : __real_mprotect(address, bytes, protection);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                          void* argument) {
  return Shortage::refuses() ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
}
