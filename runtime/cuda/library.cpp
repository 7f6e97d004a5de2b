#include "runtime/cuda/library.h"

#include <dlfcn.h>

#include "runtime/core/error.h"

namespace ingot::runtime::cuda {

Library::Library(std::string_view title, std::span<const char* const> files, std::string_view advice)
    : title_(title) {
  std::string first_cause;
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_cause.empty()) first_cause = dlerror();
  }
  throw Error("cannot open {} ({}): {}", title_, first_cause, advice);
}

void* Library::find(const char* function) const {
  void* address = dlsym(handle_, function);
  if (address == nullptr) throw Error("{} is too old: it lacks {}", title_, function);
  return address;
}

void Library::fail(const char* function, int status) const {
  throw Error("{} failed in {}: {}", title_, function, describe(status));
}

}  // namespace ingot::runtime::cuda
