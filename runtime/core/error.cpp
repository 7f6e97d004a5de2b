#include "runtime/core/error.h"

namespace ingot::runtime {

void throw_internal_error(const char* file, int line, const std::string& message) {
  throw InternalError(fmt::format("{} ({}:{})", message, file, line));
}

}  // namespace ingot::runtime
