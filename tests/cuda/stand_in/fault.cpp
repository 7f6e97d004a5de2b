#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {

void throw_fault(Status status, fmt::string_view format, fmt::format_args arguments) {
  throw Fault(status, fmt::vformat(format, arguments));
}

}  // namespace ingot::stand_in
