#include "tir/text/expr_parser.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

/// Leaves room for what schedules and lowering add.
constexpr int kGreatestWrittenHeight = kGreatestHeight / 2;
constexpr int64_t kMostLanes = 4096;

/// An expression, or a bare number that is still waiting for its dtype.
struct Operand {
  bool is_bare() const { return !expr; }

  Token start;
  Expr expr;
  bool is_float = false;
  bool is_negative = false;
  uint64_t magnitude = 0;
  double number = 0;
};

/// The operation that is written `name(operands)`.
std::optional<Op> function_named(std::string_view name) {
  for (int i = static_cast<int>(Op::Add); i < kOpCount; ++i) {
    if (name_of(static_cast<Op>(i)) == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

class ExprParser {
 public:
  ExprParser(Lexer& lexer, const NameScope& scope) : lexer_(lexer), scope_(scope) {}

  /// Reads operators that bind at least as tightly as `level`.
  Operand parse(Precedence level = Precedence::Or) {
    const Lexer::Nested nested(lexer_);
    Operand left = parse_prefix();
    std::optional<Operand> last_compared;
    for (const InfixOperator* infix; (infix = next_infix()) != nullptr && infix->precedence >= level;) {
      const Token token = lexer_.next();
      const Operand right = parse(tighter(infix->precedence));
      const bool compares = infix->precedence == Precedence::Compare;
      const bool chains = compares && last_compared;
      std::vector<Operand> operands{chains ? *last_compared : left, right};
      if (infix->is_swapped) std::swap(operands[0], operands[1]);
      const Operand result = operation(token, infix->op, operands);
      left = chains ? operation(token, Op::And, {left, result}) : result;
      if (infix->is_logical()) require_bool(token, left);
      last_compared = compares ? std::optional(right) : std::nullopt;
    }
    return left;
  }

  Expr typed(const Operand& operand, std::optional<DType> hint = std::nullopt) const {
    if (!operand.is_bare()) return operand.expr;
    const DType dtype = hint.value_or(operand.is_float ? DType::F32 : DType::I64);
    const auto misfit = [&] {
      lexer_.fail(operand.start, fmt::format("this number does not fit {}", runtime::name_of(dtype)));
    };
    if (runtime::is_float(dtype)) {
      const Expr result = constant(dtype, operand.is_negative ? -operand.number : operand.number);
      if (std::isinf(result->number) && !std::isinf(operand.number)) misfit();
      return result;
    }
    // It fits if it comes through the conversion with its bits and its sign.
    const auto value = static_cast<int64_t>(operand.is_negative ? -operand.magnitude : operand.magnitude);
    const Expr result = integer_constant(dtype, value);
    const bool is_negative = dtype != DType::U64 && value < 0;
    if (operand.is_float || result.integer() != value || (value != 0 && is_negative != operand.is_negative))
      misfit();
    return result;
  }

 private:
  const InfixOperator* next_infix() const {
    for (const InfixOperator& infix : infix_operators()) {
      if (lexer_.at(infix.spelling)) return &infix;
    }
    return nullptr;
  }

  void require_bool(const Token& token, const Operand& result) const {
    if (result.expr.dtype() == DType::Bool) return;
    lexer_.fail(token,
                fmt::format("`{}` takes bool, not {}", token.text, runtime::name_of(result.expr.dtype())));
  }

  /// Makes a node, and places any Error from `make` at `token`.
  Operand build(const Token& token, const std::function<Expr()>& make) const {
    Operand result{.start = token};
    try {
      result.expr = make();
    } catch (const Error& error) {
      lexer_.fail(token, error.what());
    }
    // A chain of comparisons doubles its middle operands, so even a short text can have too many nodes.
    if (result.expr->height > kGreatestWrittenHeight || result.expr->nodes > kMostNodes)
      lexer_.fail(token, "this expression is too large: name parts of it with `let`");
    return result;
  }

  /// Gives the last two operands of an operation one dtype, if either is a bare number.
  std::vector<Expr> typed_operands(const std::vector<Operand>& operands) const {
    std::vector<Expr> exprs;
    const size_t count = operands.size();
    for (size_t i = 0; i < count; ++i) {
      std::optional<DType> hint;
      if (count >= 2 && i + 2 >= count) {
        const Operand& neighbour = operands[i + 1 == count ? i - 1 : i + 1];
        if (!neighbour.is_bare()) hint = neighbour.expr.dtype();
        if (neighbour.is_float) hint = DType::F32;
      }
      exprs.push_back(typed(operands[i], hint));
    }
    return exprs;
  }

  Operand operation(const Token& token, Op op, const std::vector<Operand>& operands) const {
    // The mask of a shuffle is an index, whatever is shuffled.
    const std::vector<Expr> exprs =
        op == Op::ShuffleXor ? std::vector{typed(operands[0], std::nullopt), typed(operands[1], DType::I64)}
                             : typed_operands(operands);
    return build(token, [&] { return tir::apply(op, exprs); });
  }

  bool at_number() const {
    const Token::Kind kind = lexer_.peek().kind;
    return kind == Token::Kind::Integer || kind == Token::Kind::Float || lexer_.at("inf") || lexer_.at("nan");
  }

  Operand parse_prefix() {
    const Token token = lexer_.peek();
    if (lexer_.accept("not")) {
      Operand result = operation(token, Op::Not, {parse(Precedence::Not)});
      require_bool(token, result);
      return result;
    }
    if (lexer_.accept("~")) return operation(token, Op::Not, {parse(Precedence::Prefix)});
    if (lexer_.accept("&")) return parse_element(lexer_.expect_name("a buffer"), address_of);
    if (!lexer_.accept("-")) return parse_primary();
    if (!at_number()) return operation(token, Op::Neg, {parse(Precedence::Prefix)});
    Operand number = parse_number();
    number.start = token;
    number.is_negative = true;
    return number;
  }

  Operand parse_number() {
    Operand result{.start = lexer_.next()};
    const Token& token = result.start;
    if (token.kind == Token::Kind::Integer) {
      const std::optional<uint64_t> magnitude = parse_unsigned(token.text);
      if (!magnitude) lexer_.fail(token, "this number is too large");
      result.magnitude = *magnitude;
      result.number = static_cast<double>(*magnitude);
      return result;
    }
    result.is_float = true;
    if (token.is("nan") && lexer_.accept("(")) {
      result.number = std::bit_cast<double>(lexer_.expect_integer("the bits of an f64 NaN"));
      if (!std::isnan(result.number)) lexer_.fail(token, "these are not the bits of an f64 NaN");
      lexer_.expect(")");
    } else if (std::from_chars(token.text.data(), token.text.data() + token.text.size(), result.number).ec !=
               std::errc()) {
      lexer_.fail(token, "this number does not fit f64");
    }
    return result;
  }

  Operand parse_primary() {
    if (at_number()) return parse_number();
    if (lexer_.accept("(")) {
      Operand inner = parse();
      lexer_.expect(")");
      return inner;
    }
    if (lexer_.at("true") || lexer_.at("false")) {
      const Token token = lexer_.next();
      return {token, boolean(token.is("true"))};
    }
    if (lexer_.at("cast") || lexer_.at("reinterpret")) return parse_conversion(lexer_.next());
    const Token name = lexer_.expect_name("an expression");
    if (lexer_.at("[")) return parse_element(name, load);
    if (lexer_.at("(")) return parse_call(name);
    const Expr variable = scope_.variable ? scope_.variable(name.text) : Expr();
    if (variable) return {name, variable};
    const bool is_buffer = scope_.buffer && scope_.buffer(name.text);
    lexer_.fail(name, is_buffer ? fmt::format("\"{}\" is a buffer, and needs indices in [ ]", name.text)
                                : fmt::format("there is no variable \"{}\" here", name.text));
  }

  std::vector<Operand> parse_operands(std::string_view opener, std::string_view closer) {
    std::vector<Operand> operands;
    lexer_.expect(opener);
    lexer_.list_until(closer, [&] { operands.push_back(parse()); });
    return operands;
  }

  Operand parse_element(const Token& name, Expr (*make)(const Buffer&, std::vector<Expr>)) {
    const Buffer buffer = scope_.buffer ? scope_.buffer(name.text) : Buffer();
    if (!buffer) lexer_.fail(name, fmt::format("there is no buffer \"{}\" here", name.text));
    const std::vector<Operand> operands = parse_operands("[", "]");
    std::vector<Expr> indices;
    for (const Operand& operand : operands) indices.push_back(typed(operand));
    return build(name, [&] { return make(buffer, indices); });
  }

  std::vector<Operand> parse_arguments(const Token& name, size_t count) {
    std::vector<Operand> operands = parse_operands("(", ")");
    if (operands.size() != count) {
      lexer_.fail(name, fmt::format("{} takes {} operand{}, not {}", name.text, count, count == 1 ? "" : "s",
                                    operands.size()));
    }
    return operands;
  }

  Operand parse_conversion(const Token& name) {
    lexer_.expect("<");
    const DType dtype = parse_dtype(lexer_);
    lexer_.expect(">");
    const std::vector<Operand> operands = parse_arguments(name, 1);
    const Expr value = typed(operands[0]);
    return build(name, [&] { return (name.is("cast") ? cast : reinterpret)(dtype, value); });
  }

  /// An operation whose last argument is a plain number: the lanes of a vector, or the code of a check.
  Operand parse_with_attribute(const Token& name, Op op) {
    std::vector<Operand> operands = parse_arguments(name, arity_of(op) + 1);
    const Operand last = operands.back();
    operands.pop_back();
    const int64_t most = op == Op::CheckedIndex ? kLargestCheckCode : kMostLanes;
    const Expr attribute = typed(last);
    if (!attribute.is_integer() || attribute.integer() < 1 || attribute.integer() > most) {
      lexer_.fail(last.start, fmt::format("expected a number from 1 to {}", most));
    }
    const auto number = static_cast<int>(attribute.integer());
    const std::vector<Expr> exprs = typed_operands(operands);
    return build(name, [&] {
      if (op == Op::Broadcast) return broadcast(exprs[0], number);
      return (op == Op::Ramp ? ramp : checked_index)(exprs[0], exprs[1], number);
    });
  }

  Operand parse_masked_load(const Token& name) {
    const std::vector<Operand> operands = parse_arguments(name, 2);
    const Expr element = typed(operands[0]);
    const Expr mask = typed(operands[1]);
    if (!element.is(Op::Load) || element.buffer().rank() != 1) {
      lexer_.fail(operands[0].start, "expected an element of a buffer that has one dimension");
    }
    return build(name, [&] { return masked_load(element.buffer(), element.operand(0), mask); });
  }

  Operand parse_call(const Token& name) {
    if (const std::optional<DType> dtype = runtime::parse_dtype(name.text)) {
      const std::vector<Operand> operands = parse_arguments(name, 1);
      const Expr value = typed(operands[0], dtype);
      return build(name, [&] { return cast(*dtype, value); });
    }
    if (name.is("masked_load")) return parse_masked_load(name);
    const std::optional<Op> op = function_named(name.text);
    if (!op) lexer_.fail(name, fmt::format("there is no function \"{}\"", name.text));
    if (op == Op::Ramp || op == Op::Broadcast || op == Op::CheckedIndex)
      return parse_with_attribute(name, *op);
    return operation(name, *op, parse_arguments(name, arity_of(*op)));
  }

  Lexer& lexer_;
  const NameScope& scope_;
};

}  // namespace

Expr parse_expr(Lexer& lexer, const NameScope& scope, std::optional<DType> hint) {
  ExprParser parser(lexer, scope);
  return parser.typed(parser.parse(), hint);
}

Expr parse_expr(std::string_view text, const NameScope& scope) {
  Lexer lexer(text, "<expression>");
  Expr expr = parse_expr(lexer, scope);
  if (!lexer.at_end()) lexer.fail_expected("an operator");
  return expr;
}

std::vector<Expr> parse_expr_list(Lexer& lexer, const NameScope& scope) {
  std::vector<Expr> exprs;
  lexer.expect("[");
  lexer.list_until("]", [&] { exprs.push_back(parse_expr(lexer, scope)); });
  return exprs;
}

DType parse_dtype(Lexer& lexer) {
  const std::optional<DType> dtype = runtime::parse_dtype(lexer.peek().text);
  if (!dtype) lexer.fail_expected("a dtype such as f32 or i8");
  lexer.next();
  return *dtype;
}

}  // namespace ingot::tir
