#include "runtime/core/utf8.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "runtime/core/error.h"

namespace ingot::runtime {
namespace {

/// By the length of the form in bytes, less one.
constexpr std::array<char32_t, 4> kLeastCodePoints{0, 0x80, 0x800, 0x10000};

bool is_character(char32_t code_point) {
  return code_point < 0xD800 || (code_point > 0xDFFF && code_point <= 0x10FFFF);
}

struct Decoded {
  char32_t code_point = 0;
  /// Zero if the text does not start with a character.
  size_t bytes = 0;
};

Decoded decode_first(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > kLeastCodePoints.size() || bytes > text.size()) return {};
  char32_t code_point = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (starts_character(byte)) return {};
    code_point = code_point << 6 | (byte & 0x3F);
  }
  if (code_point < kLeastCodePoints[bytes - 1] || !is_character(code_point)) return {};
  return {code_point, bytes};
}

size_t valid_bytes(std::string_view text) {
  size_t position = 0;
  while (position < text.size()) {
    const size_t bytes = decode_first(text.substr(position)).bytes;
    if (bytes == 0) break;
    position += bytes;
  }
  return position;
}

}  // namespace

bool is_utf8(std::string_view text) {
  // Most text is ASCII, and this loop becomes vector code.
  uint8_t bits = 0;
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80 || valid_bytes(text) == text.size();
}

void refuse_utf8(std::string_view text, std::string_view what) {
  const size_t position = valid_bytes(text);
  throw Error("{} is not valid UTF-8: no character starts at byte {}, which is {:#04x}", what, position,
              static_cast<uint8_t>(text.at(position)));
}

size_t character_bytes(std::string_view text) { return decode_first(text).bytes; }

size_t count_characters(std::string_view text) { return std::ranges::count_if(text, starts_character); }

size_t next_character(std::string_view text, size_t position) {
  ++position;
  while (position < text.size() && !starts_character(text[position])) ++position;
  return position;
}

std::u32string to_code_points(std::string_view text) {
  std::u32string code_points;
  for (size_t position = 0; position < text.size(); position = next_character(text, position))
    code_points += decode_first(text.substr(position)).code_point;
  return code_points;
}

void append_utf8(std::string& text, char32_t code_point) {
  if (!is_character(code_point))
    throw Error("U+{:04X} is no character, so UTF-8 cannot hold it", static_cast<uint32_t>(code_point));
  const auto bytes = std::ranges::upper_bound(kLeastCodePoints, code_point) - kLeastCodePoints.begin();
  const unsigned marks = bytes == 1 ? 0 : 0xFF00U >> bytes;
  text += static_cast<char>(marks | code_point >> (6 * (bytes - 1)));
  for (auto left = bytes - 1; left-- > 0;)
    text += static_cast<char>(0x80 | (code_point >> (6 * left) & 0x3F));
}

}  // namespace ingot::runtime
