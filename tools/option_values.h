#pragma once

// How both programs read the values of their options.

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/core/error.h"

namespace ingot::tools {

/// A mistake in the command line itself.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline constexpr int64_t kMostRuns = 100'000'000;

/// Nothing unless the whole text is a decimal number.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

template <typename Number>
Number parse_number(std::string_view option, std::string_view text, Number least, Number most) {
  const std::optional<Number> number = to_number<Number>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw UsageError("{}: expected a number from {} to {}, not \"{}\"", option, least, most, text);
}

inline std::optional<std::string> to_word(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

/// An empty value is most likely a shell variable that was never set, so it does not mean the default.
inline std::string parse_word(std::string_view option, std::string_view text) {
  if (text.empty()) throw UsageError("{}: its value is empty", option);
  return std::string(text);
}

/// Adds NAME=VALUE to `values`. The name ends at the first "=". `form` shows the user what the option takes.
template <typename Value>
void parse_assignment(std::string_view option, std::string_view form, std::string_view text,
                      std::optional<Value> (*to_value)(std::string_view),
                      std::map<std::string, Value>& values) {
  const size_t equals = text.find('=');
  const bool has_name = equals != 0 && equals != std::string_view::npos;
  const std::optional<Value> value = has_name ? to_value(text.substr(equals + 1)) : std::nullopt;
  if (!value) throw UsageError("{}: expected {}, not \"{}\"", option, form, text);
  const std::string name(text.substr(0, equals));
  if (!values.emplace(name, *value).second) throw UsageError("{}: \"{}\" is given twice", option, name);
}

}  // namespace ingot::tools
