#pragma once

// ONNX Runtime's C++ API. The library links to no ONNX Runtime: it uses the one that loads it.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <exception>

#include "runtime/core/interruption.h"

namespace ingot::provider {

inline constexpr const char* kProviderName = "IngotExecutionProvider";

/// That of the ONNX Runtime which has loaded the library, such as 27 for 1.27.
inline int onnxruntime_version = 0;

/// Runs what ONNX Runtime has called, since no exception may reach it.
template <typename Work>
OrtStatus* status_of(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const runtime::Interrupted&) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, "the run was stopped, as its terminate flag is set");
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace ingot::provider
