#include "tir/schedule/error.h"

#include "tir/text/lexer.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

std::string marked(const Function& function, const Stmt& culprit) {
  if (const auto* loop = culprit.as<For>()) return to_string(function, {Mark::Kind::Loop, loop->var.name()});
  if (const auto* block = culprit.as<Block>()) return to_string(function, {Mark::Kind::Block, block->name});
  return to_string(function);
}

}  // namespace

ScheduleError::ScheduleError(const std::string& step, const Refusal& refusal, const Function& function)
    : ScheduleError(step + ": " + refusal.reason, refusal.reason,
                    fmt::format("{}\nhint: {}", marked(function, refusal.culprit), refusal.way_out)) {}

ScheduleError::ScheduleError(const std::string& heading, std::string reason, std::string details)
    : Error("{}\n\n{}", heading, details), reason_(std::move(reason)), details_(std::move(details)) {}

ScheduleError ScheduleError::located(const Lexer& lexer, size_t offset) const {
  const size_t first_line = std::min(reason_.find('\n'), reason_.size());
  return {lexer.located(offset, reason_.substr(0, first_line)) + reason_.substr(first_line), reason_,
          details_};
}

}  // namespace ingot::tir
