#pragma once

#include <string>

#include "tir/ir/stmt.h"

namespace ingot::tir {

class Lexer;

/// Why a primitive cannot be applied. Analyses throw it, and `Schedule` turns it into a ScheduleError.
struct Refusal {
  /// The loop or block at fault, if there is one.
  Stmt culprit;
  std::string reason;
  /// What the user can do instead.
  std::string way_out;
};

/// A primitive was refused. The message holds the reason, the program with the culprit marked, and a way out.
class ScheduleError : public Error {
 public:
  ScheduleError(const std::string& step, const Refusal& refusal, const Function& function);

  const std::string& reason() const { return reason_; }
  /// The same error, pointing at the step in a text.
  ScheduleError located(const Lexer& lexer, size_t offset) const;

 private:
  ScheduleError(const std::string& heading, std::string reason, std::string details);

  std::string reason_;
  /// The program and the way out.
  std::string details_;
};

}  // namespace ingot::tir
