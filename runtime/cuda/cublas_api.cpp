#include "runtime/cuda/cublas_api.h"

#include <vector>

#include "runtime/core/error.h"

namespace ingot::runtime::cuda {
namespace {

/// The newest first. cuBLAS opens under any driver, but starts only under one for its own major version of
/// CUDA or a later one.
std::vector<const char*> files_for(int driver_version) {
  if (driver_version >= 13000) return {"libcublasLt.so.13", "libcublasLt.so.12"};
  if (driver_version >= 12000) return {"libcublasLt.so.12"};
  throw Error(
      "the NVIDIA driver is too old for cuBLAS: it supports CUDA {}, and cuBLAS needs 12.0: update it, or "
      "compile the model with --no-cublas",
      version_name(driver_version));
}

std::string advice_for(int driver_version) {
  return fmt::format(
      "install version {}, since the driver supports CUDA {}, and put it on LD_LIBRARY_PATH, or compile the "
      "model with --no-cublas",
      driver_version >= 13000 ? "12 or 13" : "12", version_name(driver_version));
}

}  // namespace

CublasLibrary::CublasLibrary(int driver_version)
    : Library("cuBLAS", files_for(driver_version), advice_for(driver_version)),
      status_string_(reinterpret_cast<decltype(status_string_)>(find("cublasLtGetStatusString"))) {}

const CublasLibrary& CublasLibrary::get() {
  static const auto* const library = new CublasLibrary(Driver::get().version());
  return *library;
}

bool CublasLibrary::is_available() try {
  get();
  return true;
} catch (const Error&) {
  return false;
}

std::string CublasLibrary::describe(int status) const {
  return fmt::format("{} (status {})", status_string_(status), status);
}

}  // namespace ingot::runtime::cuda
