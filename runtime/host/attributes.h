#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/core/error.h"

namespace ingot::runtime {

struct HostAttribute {
  using Value = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                             std::vector<std::string>>;

  std::string name;
  Value value;
};

/// The settings of one node, which are fixed at compile time. Artifacts store them field by field.
struct HostAttributes {
  /// Null if there is none of this name.
  const HostAttribute::Value* find(std::string_view name) const {
    for (const HostAttribute& attribute : items) {
      if (attribute.name == name) return &attribute.value;
    }
    return nullptr;
  }

  /// `Kind` is one of the alternatives of a value. Throws an Error if it is missing or of another kind.
  template <typename Kind>
  const Kind& get(std::string_view name) const {
    const HostAttribute::Value* value = find(name);
    if (const auto* typed = std::get_if<Kind>(value)) return *typed;
    throw Error("the attribute \"" + std::string(name) +
                (value ? "\" is of the wrong kind" : "\" is missing"));
  }

  std::vector<HostAttribute> items;
};

}  // namespace ingot::runtime

namespace ingot {
using runtime::HostAttributes;
}
