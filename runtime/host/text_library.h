#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// The interface of libingot_text, which holds what needs RE2 or Unicode's tables. It uses nothing of the
// runtime's, so it throws no Error.

namespace ingot::runtime {

class Regex {
 public:
  virtual ~Regex() = default;

  /// Why the pattern is not valid, or empty if it is.
  virtual std::string fault() const = 0;
  virtual bool matches_all_of(std::string_view text) const = 0;
  /// The longest of the matches that start first, from `start` on. It is a part of `text`.
  virtual std::optional<std::string_view> find(std::string_view text, size_t start) const = 0;
};

enum class LetterCase : uint8_t { Lower, Upper };

class TextLibrary {
 public:
  virtual ~TextLibrary() = default;

  /// The syntax is RE2's.
  virtual std::unique_ptr<Regex> compile(std::string_view pattern) const = 0;
  /// Sets `result` to valid UTF-8 `text`, with one character for each, by Unicode's simple mappings.
  virtual void change_case(std::string_view text, LetterCase wanted, std::string& result) const = 0;
};

/// Opens it on first use, for good. Throws an Error if the dynamic loader cannot.
const TextLibrary& text_library();
/// Throws an Error for a pattern that is not valid.
std::unique_ptr<Regex> compile_regex(std::string_view pattern);

}  // namespace ingot::runtime

/// The one symbol that the library exports.
extern "C" const ingot::runtime::TextLibrary* ingot_text_library();
