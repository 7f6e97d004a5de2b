#include "runtime/cuda/cublas_api.h"

#include "runtime/error.h"

namespace ingot::runtime::cuda {

CublasLibrary::CublasLibrary()
    : Library(
          "cuBLAS", {"libcublasLt.so.13", "libcublasLt.so.12"},
          "install version 12 or 13 and put it on LD_LIBRARY_PATH, or compile the model with --no-cublas"),
      status_string_(reinterpret_cast<decltype(status_string_)>(find("cublasLtGetStatusString"))) {}

const CublasLibrary& CublasLibrary::get() {
  static const auto* const library = new CublasLibrary;
  return *library;
}

std::string CublasLibrary::describe(int status) const {
  return fmt::format("{} (status {})", status_string_(status), status);
}

}  // namespace ingot::runtime::cuda
