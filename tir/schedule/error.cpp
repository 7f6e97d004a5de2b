#include "tir/schedule/error.h"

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
    : Error("{}: {}\n\n{}\nhint: {}", step, refusal.reason, marked(function, refusal.culprit),
            refusal.way_out),
      reason_(refusal.reason) {}

}  // namespace ingot::tir
