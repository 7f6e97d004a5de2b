#pragma once

#include <exception>
#include <string>

#include "runtime/core/error.h"

namespace ingot::frontend {

/// An Error that refuses the model wherever it arises: something malformed, not understood, or past a limit.
/// Any other is a fault of the node for its operands, which in a branch or a body is left to the run.
class Refusal : public Error {
 public:
  using Error::Error;
};

inline std::string message_of(const std::exception_ptr& fault) {
  try {
    std::rethrow_exception(fault);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace ingot::frontend
