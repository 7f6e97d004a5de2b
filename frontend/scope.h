#pragma once

#include <string>
#include <unordered_map>

#include "frontend/datum.h"

namespace ingot::frontend {

/// Where nodes are converted: the builder that takes them, and what their operands' names stand for.
struct Scope {
  /// Null if there is no such name.
  const Datum* find(const std::string& name) const {
    const auto found = names.find(name);
    if (found != names.end()) return &found->second;
    return outer != nullptr ? outer->find(name) : nullptr;
  }

  Builder& builder;
  const Scope* outer = nullptr;
  /// They hide those of the outer scopes.
  std::unordered_map<std::string, Datum> names;
};

}  // namespace ingot::frontend
