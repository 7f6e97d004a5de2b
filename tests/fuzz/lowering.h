#pragma once

// What the targets for programs and for schedules both check.

#include <algorithm>
#include <optional>

#include "tir/ir/traverse.h"
#include "tir/ir/verify.h"
#include "tir/lower/lower.h"
#include "tir/text/printer.h"

namespace ingot::tir {

/// Larger programs are within the limits, but would take the fuzzer's time and show nothing new.
inline constexpr double kLargestFuzzedProgram = 20'000;

/// About how many nodes a statement has once its loops are unrolled.
inline double unrolled_size(const Stmt& statement) {
  double size = 1;
  for_each_child(
      statement, [&](const Stmt& child) { size += unrolled_size(child); },
      [&](const Expr& expr) { size += static_cast<double>(expr->nodes); });
  const auto* loop = statement.as<For>();
  const bool unrolls = loop != nullptr && loop->kind == LoopKind::Unrolled && loop->extent.is_integer();
  return unrolls ? size * std::max(static_cast<double>(loop->extent.integer()), 1.0) : size;
}

inline void require_sound(const Function& function, std::string_view origin) {
  try {
    verify(function);
  } catch (const Error& error) {
    INGOT_BUG("{} gave an unsound program: {}\n{}", origin, error.what(), to_string(function));
  }
}

/// Lowering may refuse a program, but what it gives must be sound.
inline std::optional<Function> checked_lowering(const Function& function) {
  const bool is_for_gpu =
      contains<For>(function.body, [](const For& loop) { return loop.kind == LoopKind::Bound; });
  const PassObserver stop_if_large = [](std::string_view, const Function& result) {
    if (unrolled_size(result.body) > kLargestFuzzedProgram) throw Error("it is large");
  };
  std::optional<Function> lowered;
  try {
    lowered = lower(function, is_for_gpu ? find_gpu_target("cuda:sm_80") : Target(), stop_if_large);
  } catch (const Error&) {
    return std::nullopt;
  }
  require_sound(*lowered, "lowering");
  return lowered;
}

}  // namespace ingot::tir
