#include "runtime/cuda/driver_api.h"

#include <array>

#include "runtime/core/error.h"

namespace ingot::runtime::cuda {
namespace {

/// CUDA 11.8 is the first to read PTX 7.8, which the compiler writes.
constexpr int kOldestVersion = 11080;

}  // namespace

std::string version_name(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Driver::Driver()
    : Library("the NVIDIA driver", std::array{"libcuda.so.1"}, "install it, or compile the model for a CPU") {
  const int status = init.attempt(0);
  int devices = 0;
  if (status != kErrorNoDevice) {
    init.check(status);
    count_devices(&devices);
  }
  if (devices == 0) throw Error("the NVIDIA driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES");
  if (version() < kOldestVersion) {
    throw Error("the NVIDIA driver is too old: it supports CUDA {}, and Ingot needs {}",
                version_name(version()), version_name(kOldestVersion));
  }
}

const Driver& Driver::get() {
  // Never destroyed: a tensor in a static variable may need it while the process exits.
  static const auto* const driver = new Driver;
  return *driver;
}

int Driver::version() const {
  int number = 0;
  get_version(&number);
  return number;
}

void Driver::start(const Launch& launch, StreamHandle* stream) const {
  const auto& [function, grid, block, shared_bytes, arguments, extra] = launch;
  launch_kernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes, stream,
                arguments, extra);
}

std::string Driver::describe(int status) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (get_error_name.attempt(status, &name) != 0 || get_error_string.attempt(status, &meaning) != 0)
    return fmt::format("error {}", status);
  return fmt::format("{} ({})", meaning, name);
}

}  // namespace ingot::runtime::cuda
