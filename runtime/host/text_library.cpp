#include "runtime/host/text_library.h"

#include <dlfcn.h>

#include "runtime/core/error.h"
#include "runtime/io/table.h"

namespace ingot::runtime {
namespace {

const TextLibrary* open_library() {
  // The run path of each of our programs and libraries leads to it.
  void* const handle = dlopen(INGOT_TEXT_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  void* const entry = handle != nullptr ? dlsym(handle, "ingot_text_library") : nullptr;
  if (entry == nullptr) {
    throw Error(
        "it needs Ingot's text library, which belongs beside libingot_runtime or on LD_LIBRARY_PATH: {}",
        dlerror());
  }
  return reinterpret_cast<decltype(&ingot_text_library)>(entry)();
}

}  // namespace

const TextLibrary& text_library() {
  static const TextLibrary* const library = open_library();
  return *library;
}

std::unique_ptr<Regex> compile_regex(std::string_view pattern) {
  std::unique_ptr<Regex> regex = text_library().compile(pattern);
  if (const std::string fault = regex->fault(); !fault.empty())
    throw Error(R"("{}" is not a valid regular expression: {})", printable(std::string(pattern)),
                printable(fault));
  return regex;
}

}  // namespace ingot::runtime
