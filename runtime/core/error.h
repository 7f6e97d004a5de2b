#pragma once

// BEGIN NOT INSTALLED: the installed header lacks such parts, so that its users need no fmt.
#include <fmt/core.h>
// END NOT INSTALLED

#include <stdexcept>
#include <string>
#include <utility>

namespace ingot::runtime {

/// A mistake in what the user gave us: a model, a file, an input, a schedule. The message names the cause.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  // BEGIN NOT INSTALLED
  template <typename First, typename... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : Error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
  // END NOT INSTALLED
};

/// A bug in Ingot.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void throw_internal_error(const char* file, int line, const std::string& message);

}  // namespace ingot::runtime

namespace ingot {
using runtime::Error;
using runtime::InternalError;
}  // namespace ingot

// BEGIN NOT INSTALLED
/// Reports a bug in Ingot. Takes a format string and its arguments.
#define INGOT_BUG(...) ::ingot::runtime::throw_internal_error(__FILE__, __LINE__, ::fmt::format(__VA_ARGS__))

/// Checks an invariant, in every build type. Never use it for the user's input.
#define INGOT_ASSERT(condition, ...)          \
  do {                                        \
    if (!(condition)) INGOT_BUG(__VA_ARGS__); \
  } while (false)
// END NOT INSTALLED
