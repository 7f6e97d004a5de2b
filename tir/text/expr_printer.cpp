#include "tir/text/expr_printer.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

namespace ingot::tir {
namespace {

bool is_number(const Expr& expr) {
  return expr.is(Op::Float) || (expr.is_integer() && expr.dtype() != DType::Bool);
}

/// Whether a bare number with no neighbour gets this constant's dtype.
bool has_default_dtype(const Expr& number) {
  return number.dtype() == DType::I64 || number.dtype() == DType::F32;
}

std::string nan_text(double value) {
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  const bool is_plain = bits == std::bit_cast<uint64_t>(std::numeric_limits<double>::quiet_NaN());
  return std::string(std::signbit(value) ? "-nan" : "nan") + (is_plain ? "" : fmt::format("({:#x})", bits));
}

/// The fewest digits that round to the same constant.
std::string float_text(const Expr& number) {
  const double value = number->number;
  if (std::isnan(value)) return nan_text(value);
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  double shortest = value;
  for (int digits = 0; digits <= 16; ++digits) {
    const std::string text = fmt::format("{:.{}e}", value, digits);
    const auto status = std::from_chars(text.data(), text.data() + text.size(), shortest).ec;
    if (status == std::errc() && constant(number.dtype(), shortest) == number) break;
  }
  const std::string text = fmt::format("{}", shortest);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string bare_text(const Expr& number) {
  if (number.is(Op::Float)) return float_text(number);
  if (number.dtype() == DType::U64) return std::to_string(static_cast<uint64_t>(number.integer()));
  return std::to_string(number.integer());
}

const InfixOperator* infix_form(const Expr& expr) {
  for (const InfixOperator& infix : infix_operators()) {
    if (infix.op == expr.op() && (!infix.is_logical() || expr.dtype() == DType::Bool)) return &infix;
  }
  return nullptr;
}

std::string enclosed(std::string text, Precedence own, Precedence context) {
  return own < context ? "(" + text + ")" : std::move(text);
}

}  // namespace

// Each part of a text is printed in a statement of its own: names are handed out as they are met, and C++
// leaves the order of arguments open.

std::string ExprPrinter::print(const Expr& expr, Precedence context) {
  if (!expr) return "<null>";
  if (is_number(expr)) {
    if (has_default_dtype(expr)) return bare_text(expr);
    return fmt::format("{}({})", runtime::name_of(expr.dtype()), bare_text(expr));
  }
  if (const InfixOperator* infix = infix_form(expr)) {
    const Precedence own = infix->precedence;
    // `a < b < c` is a chain, so a comparison on the left needs parentheses too.
    const std::string left = print_operand(expr, 0, own == Precedence::Compare ? tighter(own) : own);
    const std::string right = print_operand(expr, 1, tighter(own));
    return enclosed(fmt::format("{} {} {}", left, infix->spelling, right), own, context);
  }
  switch (expr.op()) {
    case Op::Integer: return expr.integer() != 0 ? "true" : "false";
    case Op::Variable: return variables.use(expr, expr->name);
    case Op::Load: return print_element(expr.buffer(), expr.operands());
    case Op::Address: return "&" + print_element(expr.buffer(), expr.operands());
    case Op::Neg:
      // A minus sign before a number is part of the number.
      if (is_number(expr.operand(0))) return print_call(expr);
      return "-" + print(expr.operand(0), Precedence::Prefix);
    case Op::Not:
      if (expr.dtype() != DType::Bool) return "~" + print(expr.operand(0), Precedence::Prefix);
      return enclosed("not " + print(expr.operand(0), Precedence::Prefix), Precedence::Not, context);
    default: return print_call(expr);
  }
}

std::string ExprPrinter::print_typed_by_context(const Expr& expr) {
  return expr && is_number(expr) ? bare_text(expr) : print(expr);
}

std::string ExprPrinter::print(std::span<const Expr> exprs) {
  std::string text;
  for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + print(expr);
  return text;
}

std::string ExprPrinter::print_element(const Buffer& buffer, std::span<const Expr> indices) {
  const std::string name = buffers.use(buffer, buffer->name);
  return name + "[" + print(indices) + "]";
}

std::string ExprPrinter::print_operand(const Expr& parent, size_t index, Precedence context) {
  // The last two operands of any operation have one dtype, which a bare number takes from the other.
  const std::vector<Expr>& operands = parent.operands();
  const size_t count = operands.size();
  const bool has_typed_neighbour =
      count >= 2 && index + 2 >= count && !is_number(operands[index + 1 == count ? index - 1 : index + 1]);
  if (has_typed_neighbour && is_number(operands[index])) return bare_text(operands[index]);
  return print(operands[index], context);
}

std::string ExprPrinter::print_call(const Expr& expr) {
  std::string text(name_of(expr.op()));
  if (expr.is(Op::MaskedLoad)) {
    text += "(" + print_element(expr.buffer(), std::span(expr.operands()).first(1));
    return text + ", " + print(expr.operand(1)) + ")";
  }
  // `f64(0.1)` is a constant, so the cast of a bare number needs the long form.
  if (expr.is(Op::Cast) && !(is_number(expr.operand(0)) && has_default_dtype(expr.operand(0)))) {
    text = runtime::name_of(expr.dtype());
  } else if (expr.is(Op::Cast) || expr.is(Op::Reinterpret)) {
    text += fmt::format("<{}>", runtime::name_of(expr.dtype()));
  }
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    text += (i == 0 ? "(" : ", ") + print_operand(expr, i, Precedence::Or);
  }
  if (expr.is(Op::Ramp) || expr.is(Op::Broadcast)) text += fmt::format(", {}", expr.lanes());
  if (expr.is(Op::CheckedIndex)) text += fmt::format(", {}", expr->integer);
  return text + ")";
}

}  // namespace ingot::tir
