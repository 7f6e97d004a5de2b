#include "tir/text/syntax.h"

#include <algorithm>
#include <charconv>

namespace ingot::tir {

std::span<const InfixOperator> infix_operators() {
  static constexpr InfixOperator kOperators[] = {
      {"or", Op::Or, Precedence::Or},
      {"and", Op::And, Precedence::And},
      {"==", Op::Equal, Precedence::Compare},
      {"!=", Op::NotEqual, Precedence::Compare},
      {"<", Op::Less, Precedence::Compare},
      {"<=", Op::LessEqual, Precedence::Compare},
      {">", Op::Less, Precedence::Compare, true},
      {">=", Op::LessEqual, Precedence::Compare, true},
      {"|", Op::Or, Precedence::BitOr},
      {"^", Op::Xor, Precedence::BitXor},
      {"&", Op::And, Precedence::BitAnd},
      {"<<", Op::ShiftLeft, Precedence::Shift},
      {">>", Op::ShiftRight, Precedence::Shift},
      {"+", Op::Add, Precedence::Sum},
      {"-", Op::Sub, Precedence::Sum},
      {"*", Op::Mul, Precedence::Product},
      {"/", Op::Div, Precedence::Product},
      {"//", Op::FloorDiv, Precedence::Product},
      {"%", Op::FloorMod, Precedence::Product},
  };
  return kOperators;
}

std::string_view name_of(LoopKind kind) {
  switch (kind) {
    case LoopKind::Serial: break;
    case LoopKind::Parallel: return "parallel";
    case LoopKind::Vectorized: return "vectorized";
    case LoopKind::Unrolled: return "unrolled";
    case LoopKind::Bound: return "bound";
  }
  return "";
}

bool is_keyword(std::string_view word) {
  static constexpr std::string_view kKeywords[] = {
      "alloc",    "and",    "barrier",     "block",   "call", "cast", "else", "false", "for",
      "func",     "if",     "in",          "inf",     "init", "let",  "nan",  "not",   "or",
      "prefetch", "reduce", "reinterpret", "strides", "temp", "true", "where"};
  return std::ranges::binary_search(kKeywords, word);
}

bool starts_word(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') || character == '_';
}

bool continues_word(char character) {
  return starts_word(character) || (character >= '0' && character <= '9') || character == '.';
}

std::optional<uint64_t> parse_unsigned(std::string_view digits) {
  const bool is_hexadecimal = digits.starts_with("0x");
  if (is_hexadecimal) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto status = std::from_chars(digits.begin(), digits.end(), value, is_hexadecimal ? 16 : 10).ec;
  return status == std::errc() ? std::optional(value) : std::nullopt;
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      if (character == '"' || character == '\\') result += '\\';
      result += character;
    }
  }
  return result + '"';
}

std::string spelled(std::string_view name) {
  const bool is_word = !name.empty() && starts_word(name[0]) && std::ranges::all_of(name, continues_word);
  return is_word && !is_keyword(name) ? std::string(name) : in_quotes(name);
}

}  // namespace ingot::tir
