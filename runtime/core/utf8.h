#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// What the runtime itself needs of UTF-8. Whatever needs Unicode's tables is in the text library.

namespace ingot::runtime {

/// Overlong forms, surrogates and what is past U+10FFFF are not.
bool is_utf8(std::string_view text);
/// Throws an Error that says where `text`, which the message calls `what`, stops being UTF-8.
[[noreturn]] void refuse_utf8(std::string_view text, std::string_view what);
inline void require_utf8(std::string_view text, std::string_view what) {
  if (!is_utf8(text)) refuse_utf8(text, what);
}

/// The bytes of the character that `text`, which is not empty, starts with. Zero if it starts with none.
size_t character_bytes(std::string_view text);
inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

// These take valid text.

size_t count_characters(std::string_view text);
/// Where the character after the one at `position` starts. Past the end, that is one further.
size_t next_character(std::string_view text, size_t position);
std::u32string to_code_points(std::string_view text);

/// Throws an Error for a number that is no character.
void append_utf8(std::string& text, char32_t code_point);

}  // namespace ingot::runtime
