#pragma once

// For the files of this folder only: the JSON library is slow to compile.

#include <nlohmann/json.hpp>

#include <optional>

namespace ingot::driver {

using Json = nlohmann::ordered_json;

/// One value and a newline. Names in a model need not be valid UTF-8. A negative indent makes one line.
inline std::string dump(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Items, typename Describe>
Json array_of(const Items& items, const Describe& describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(std::invoke(describe, item));
  return array;
}

}  // namespace ingot::driver
