// Reads a .npy file, and checks that what is read can be written and read again.

#include "runtime/io/npy.h"

#include <sys/mman.h>

#include <cstring>

#include "runtime/core/shape.h"
#include "runtime/core/strings.h"
#include "runtime/platform/file_descriptor.h"

namespace ingot::runtime {
namespace {

void check_round_trip(const Tensor& tensor) {
  const FileDescriptor file(memfd_create("npy", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}", file.number());
  write_npy(path, tensor);
  const Tensor again = read_npy(path);
  INGOT_ASSERT(
      again.type_name() == tensor.type_name() &&
          (tensor.dtype() == DType::String ? strings_of(again) == strings_of(tensor)
                                           : std::memcmp(again.data(), tensor.data(), tensor.bytes()) == 0),
      "{} changed in a round trip", tensor.type_name());
}

void fuzz(std::string_view contents) {
  Tensor tensor;
  try {
    tensor = parse_npy(contents);
  } catch (const Error&) {
    return;
  }
  const size_t least_bytes = tensor.dtype() == DType::String ? tensor.size() : tensor.bytes();
  INGOT_ASSERT(least_bytes < contents.size() && tensor.shape().size() <= kLargestRank,
               "a file of {} bytes gave {}", contents.size(), tensor.type_name());
  check_round_trip(tensor);
}

}  // namespace
}  // namespace ingot::runtime

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::runtime::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
