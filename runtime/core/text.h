#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ingot::runtime {

/// The text of each item, as `describe` gives it, with `separator` between.
template <typename Items, typename Describe = std::identity>
std::string join(const Items& items, std::string_view separator, Describe describe = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += std::invoke(describe, item);
    before = separator;
  }
  return text;
}

/// Such as `"a", "b"`, or `none`: for an error message that lists the right names.
template <typename Items, typename Name = std::identity>
std::string quoted_names(const Items& items, Name name = {}) {
  return items.empty() ? "none" : '"' + join(items, "\", \"", name) + '"';
}

}  // namespace ingot::runtime
