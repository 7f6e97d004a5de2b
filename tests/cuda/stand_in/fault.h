#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace ingot::stand_in {

/// The values of CUresult that the stand-in gives.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
};

/// Why a call or a kernel was stopped. It never leaves the library, whose entry points return the status.
class Fault : public std::runtime_error {
 public:
  Fault(Status status, const std::string& message) : std::runtime_error(message), status(status) {}

  Status status;
};

[[noreturn]] void throw_fault(Status status, fmt::string_view format, fmt::format_args arguments);

/// Kept out of line, so that a check costs the loop around it no more than a comparison.
template <typename... Arguments>
[[noreturn, gnu::noinline]] void stop(Status status, fmt::format_string<Arguments...> format,
                                      Arguments... arguments) {
  throw_fault(status, format, fmt::make_format_args(arguments...));
}

}  // namespace ingot::stand_in
