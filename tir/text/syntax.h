#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tir/ir/stmt.h"

// What the printer and the parser must agree on. docs/internals/tir.md describes the language.

namespace ingot::tir {

/// How tightly an operator binds, loosest first.
enum class Precedence : uint8_t { Or, And, Not, Compare, BitOr, BitXor, BitAnd, Shift, Sum, Product, Prefix };

inline Precedence tighter(Precedence level) { return static_cast<Precedence>(static_cast<int>(level) + 1); }

struct InfixOperator {
  std::string_view spelling;
  Op op;
  Precedence precedence;
  /// `a > b` is `b < a`.
  bool is_swapped = false;

  /// `and` and `or` take only bools.
  bool is_logical() const { return precedence <= Precedence::And; }
};

std::span<const InfixOperator> infix_operators();

/// The word after a loop's extent. Empty for a serial loop.
std::string_view name_of(LoopKind kind);

bool is_keyword(std::string_view word);
bool starts_word(char character);
bool continues_word(char character);

/// The value of a decimal or `0x` integer, unless it needs more than 64 bits.
std::optional<uint64_t> parse_unsigned(std::string_view digits);

/// `text` in double quotes, with escapes.
std::string in_quotes(std::string_view text);
/// A name as it is written: itself if it is a word but no keyword, else quoted.
std::string spelled(std::string_view name);

}  // namespace ingot::tir
