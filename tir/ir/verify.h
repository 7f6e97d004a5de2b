#pragma once

#include "tir/ir/stmt.h"

namespace ingot::tir {

class VerifyError : public Error {
 public:
  VerifyError(const std::string& message, Stmt culprit) : Error(message), culprit_(std::move(culprit)) {}

  /// The statement at fault, or null if the fault is in the function's declarations.
  const Stmt& culprit() const { return culprit_; }

 private:
  Stmt culprit_;
};

/// Checks scopes, types, ranks and the form of blocks, at any stage of lowering. Throws VerifyError.
void verify(const Function& function);

/// Checks that the axes of blocks are of the kinds that they claim, since schedules take their word for it:
/// every store uses each spatial axis and no reduce axis. For hand-written programs, after `verify`.
void verify_axis_kinds(const Function& function);

}  // namespace ingot::tir
