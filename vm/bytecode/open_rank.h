#pragma once

#include "vm/machine/signature.h"

namespace ingot::vm {

/// The only dimension of an output whose rank may change from run to run. It is shown as "f32[...]".
inline constexpr std::string_view kAnyAxes = "...";

inline bool has_open_rank(const Parameter& output) {
  const auto* symbol = output.shape.size() == 1 ? std::get_if<std::string>(&output.shape[0]) : nullptr;
  return symbol != nullptr && *symbol == kAnyAxes;
}

}  // namespace ingot::vm
