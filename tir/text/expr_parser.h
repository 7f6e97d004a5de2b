#pragma once

#include <functional>
#include <optional>

#include "tir/ir/expr.h"
#include "tir/text/lexer.h"

namespace ingot::tir {

/// What names mean in an expression. Each returns null for a name that it does not know, and may be null
/// itself.
struct NameScope {
  std::function<Expr(const std::string&)> variable;
  std::function<Buffer(const std::string&)> buffer;
};

/// Reads one expression, and leaves the lexer at the first token that cannot continue it.
/// If the whole expression is a bare number, it gets the dtype `hint`. Nothing is simplified.
Expr parse_expr(Lexer& lexer, const NameScope& scope, std::optional<DType> hint = std::nullopt);
/// Reads a text that holds one expression and nothing else.
Expr parse_expr(std::string_view text, const NameScope& scope);
/// Reads `[a, b, c]`.
std::vector<Expr> parse_expr_list(Lexer& lexer, const NameScope& scope);
DType parse_dtype(Lexer& lexer);

}  // namespace ingot::tir
