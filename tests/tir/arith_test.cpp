// The simplifier, the prover, bounds and intervals. For a longer run of the random cases, set
// INGOT_EXPRESSIONS to their number, and INGOT_FIRST_SEED to start elsewhere.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>

#include "tests/support/dice.h"
#include "tir/arith/interval.h"
#include "tir/ir/scalar.h"
#include "tir/ir/traverse.h"
#include "tir/text/expr_parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// n and m are sizes; i < 8, j < 4 and k < n are loops; a is any integer; x is a float; D holds integers.
class Forms : public testing::Test {
 protected:
  Forms() {
    for (const Var& variable :
         {Var::size("n"), Var::size("m"), Var("i"), Var("j"), Var("k"), Var("a"), Var("x", DType::F32)}) {
      variables_[variable.name()] = variable;
    }
    analyzer.bind(variable("i"), 8);
    analyzer.bind(variable("j"), 4);
    analyzer.bind(variable("k"), variable("n"));
  }

  Var variable(const std::string& name) { return variables_[name]; }
  Expr parse(const std::string& text) {
    return parse_expr(text, {[&](const std::string& name) -> Expr { return variables_[name]; },
                             [&](const std::string&) { return data_; }});
  }
  std::string simplified(const std::string& text) { return to_string(analyzer.simplify(parse(text))); }

  Analyzer analyzer;

 private:
  std::map<std::string, Var> variables_;
  Buffer data_{"D", DType::I64, {8}};
};

TEST_F(Forms, AreSimplified) {
  const std::pair<const char*, const char*> cases[] = {
      {"a - (a + 1)", "-1"},
      {"(a + 1) * (a - 1) - a * a", "-1"},
      {"j + 4 * i", "i * 4 + j"},
      {"(i * 4 + j) // 4", "i"},
      {"(i * 4 + j) % 4", "j"},
      {"(a * 4 + j) // 16", "a // 4"},
      {"(a * 4 + j) % 16", "a % 4 * 4 + j"},
      {"(a * n + k) // n", "a"},
      {"(a * n + k) % n", "k"},
      {"a // 6 * 6 + a % 6", "a"},
      {"a // 12 * 12 + a // 4 % 3 * 4 + a % 4", "a"},
      {"a // 3 // 5", "a // 15"},
      {"a % 12 % 4", "a % 4"},
      {"n * m * 6 // (m * 2)", "n * 3"},
      {"m / 3", "m // 3"},
      {"-7 // 2", "-4"},
      {"-7 / 2", "-3"},
      {"a // 0", "0"},
      {"min(k, n)", "k"},
      {"max(m, 0)", "m"},
      {"min(m, 9223372036854775807)", "m"},
      {"m // 4 * 4 <= m", "true"},
      {"(m + 3) // 4 * 4 < m", "false"},
      {"0 < n", "true"},
      {"a * 4 + j < 32", "a < 8"},
      {"not (a < m)", "m < a + 1"},
      {"select(i < 8, a, m)", "a"},
      {"if_else(a < 3, min(a, 5), 0)", "if_else(a < 3, a, 0)"},
      {"checked_index(i, 8, 1)", "i"},
      {"x * 1", "x"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(simplified(text), expected) << text;
}

TEST_F(Forms, StayWhereARewriteCouldChangeAValue) {
  for (const char* text : {"a / 3", "a % 6 % 4", "1 <= m", "x + 0", "x * 0", "x - x", "x == x", "not (x < 1)",
                           "D[i] < D[i] + 1", "D[i] * 2 // 2", "checked_index(i, 7, 1)"}) {
    EXPECT_EQ(simplified(text), to_string(parse(text)));
  }
}

TEST_F(Forms, FactsLastAsLongAsTheirScope) {
  const Expr goal = parse("a * 2 < m * 2");
  {
    const Analyzer::Scope scope(analyzer);
    analyzer.assume(parse("a < k and k <= m"));
    EXPECT_TRUE(analyzer.can_prove(goal));
  }
  EXPECT_FALSE(analyzer.can_prove(goal));
}

TEST_F(Forms, HaveTightBounds) {
  const std::tuple<const char*, int64_t, int64_t> cases[] = {
      {"i * 4 - j", -3, 28},
      {"(i - 5) // 2", -3, 1},
      {"a % 5", 0, 4},
      {"min(m + 5, n) - min(m, n)", 0, 5},
      {"max(D[0], 0) + 1", Bounds::kNoMin, Bounds::kNoMax},
      {"D[0] % 4 + 1", 1, 4}};
  for (const auto& [text, least, most] : cases) {
    const Bounds bounds = analyzer.bounds(parse(text));
    EXPECT_EQ(std::pair(bounds.min, bounds.max), std::pair(least, most)) << text;
  }
}

TEST_F(Forms, HaveTightIntervals) {
  const std::pair<const char*, const char*> cases[] = {{"m * 8 + a", "[m * 8, m * 8 + 7]"},
                                                       {"m - a * 2", "[m - 14, m]"},
                                                       {"(m * 8 + a) // 4", "[m * 2, m * 2 + 1]"},
                                                       {"a * n", "[0, n * 7]"},
                                                       {"m // (a + 1)", "none"},
                                                       {"D[a]", "none"}};
  for (const auto& [text, expected] : cases) {
    const auto interval = interval_of(parse(text), {{variable("a"), 8}}, analyzer);
    EXPECT_EQ(interval ? to_string(Shape{interval->min, interval->max}) : "none", expected) << text;
  }
}

/// Random expressions over sizes, a free integer, nested loops and loaded data, with a fact or two.
class Problem {
 public:
  /// Thrown where the analyzer's assumptions do not hold: index arithmetic overflows or divides by zero.
  struct Undefined {};

  explicit Problem(uint64_t seed) : dice_(seed) {
    for (const char* name : {"i", "j", "k"}) {
      const Expr size = dice_.pick<Expr>({variables_[0], variables_[1]});
      const Expr extent =
          dice_.pick<Expr>({number(), number(), number(), size, size, ceil_div(size, number()),
                            variables_[0] * variables_[1], minimum(size - variable(), 4), integer(1)});
      loops.push_back({variables_.emplace_back(name), extent});
    }
    while (dice_.one_in(2)) facts.push_back(condition(1));
    loads_ = dice_.one_in(6);
  }

  Expr integer(int depth) {
    if (depth == 0) return loads_ && dice_.one_in(4) ? data_({dice_.between(0, 1)}) : leaf();
    const auto part = [&] { return integer(dice_.between(0, depth - 1)); };
    const Expr first = integer(depth - 1);
    const Expr divisor = dice_.one_in(8) ? part() : stride();
    switch (dice_.between(0, 13)) {
      case 0: return first + part();
      case 1: return first - part();
      case 2: return first * (dice_.one_in(2) ? part() : divisor);
      case 3:
      case 4: return first * divisor + part();
      case 5:
      case 6: return floor_div(first, divisor);
      case 7:
      case 8: return floor_mod(first, divisor);
      case 9: return apply(dice_.pick<Op>({Op::Min, Op::Max}), {first, part()});
      case 10: return apply(dice_.pick<Op>({Op::Div, Op::Rem}), {first, divisor});
      case 11: return apply(dice_.pick<Op>({Op::Select, Op::IfElse}), {condition(depth - 1), first, part()});
      case 12: return digits(first, divisor);
      default:
        return dice_.pick<Expr>({-first, apply(Op::Abs, {first}), cast(DType::I64, cast(DType::I8, first)),
                                 cast(DType::I64, condition(depth - 1))});
    }
  }

  Expr condition(int depth) {
    if (depth > 0 && dice_.one_in(4)) {
      const Expr first = condition(depth - 1);
      const Expr second = condition(depth - 1);
      return dice_.pick<Expr>({first & second, first | second, ~first});
    }
    const Op op = dice_.pick<Op>({Op::Less, Op::Less, Op::LessEqual, Op::LessEqual, Op::Equal, Op::NotEqual});
    return apply(op, {integer(depth), integer(dice_.between(0, depth))});
  }

  /// Gives every variable a value. Returns false if a loop is empty or a fact does not hold.
  bool sample() {
    for (int64_t& element : elements_) {
      element = dice_.pick<int64_t>({dice_.between(-9, 9), INT64_MIN, INT64_MAX, int64_t{1} << 62});
    }
    for (const Var& variable : variables_) {
      const int most = dice_.pick<int>({2, 9, 40, 300});
      values_[variable] = dice_.between(variable.is_size() ? 0 : -most, most);
    }
    for (const Sweep& loop : loops) {
      const int64_t last = value_of(loop.extent) - 1;
      if (last < 0) return false;
      values_[loop.var] = dice_.pick<int64_t>({0, last, dice_.between(0, INT32_MAX - 1) % (last + 1)});
    }
    return std::ranges::all_of(facts, [&](const Expr& fact) { return value_of(fact) != 0; });
  }

  /// What the analyzer gives may count on its assumptions, so that is not `checked`.
  int64_t value_of(const Expr& expr, bool checked = true) const {
    if (expr.is_integer()) return expr.integer();
    if (expr.is(Op::Variable)) return values_.at(expr);
    if (expr.is(Op::Load)) return elements_.at(expr.operand(0).integer());
    if (expr.is(Op::IfElse))
      return value_of(expr.operand(value_of(expr.operand(0), checked) != 0 ? 1 : 2), checked);
    std::vector<Scalar> operands;
    for (const Expr& operand : expr.operands())
      operands.push_back({operand.dtype(), value_of(operand, checked)});
    const int64_t value = evaluate(expr.op(), expr.dtype(), operands).integer;
    const bool overflows = !expr->touches_data && (value > INT32_MAX || value < INT32_MIN);
    // Loads may cancel, as in D[0] - D[0] + n, and leave a symbolic zero.
    const bool divides_by_zero =
        expr.op() >= Op::Div && expr.op() <= Op::FloorMod && operands[1].integer == 0 &&
        (!expr->touches_data || (expr.operand(1)->touches_data && !simplify(expr.operand(1))->touches_data));
    if (checked && (overflows || divides_by_zero)) throw Undefined();
    return value;
  }

  std::string describe() const {
    std::string text = "facts " + to_string(facts);
    for (const Sweep& loop : loops) text += fmt::format(", {} < {}", loop.var.name(), to_string(loop.extent));
    for (const Var& variable : variables_)
      text += fmt::format(", {} = {}", variable.name(), values_.at(variable));
    return text + fmt::format(", D = [{}, {}]", elements_[0], elements_[1]);
  }

  std::vector<Sweep> loops;
  std::vector<Expr> facts;

 private:
  Expr number() { return dice_.pick<int>({1, 2, 2, 3, 4, 4, 6, 8, 12, 16}); }
  Expr variable() { return dice_.pick(variables_); }
  Expr leaf() { return dice_.one_in(4) ? Expr(dice_.between(-9, 17)) : variable(); }

  /// Mostly what a schedule would multiply or divide by, since that is where the rules apply.
  Expr stride() {
    const Expr extent = loops.empty() ? number() : dice_.pick(loops).extent;
    const Expr factor = number();
    return dice_.pick<Expr>(
        {factor, factor, factor, extent, extent, extent * factor, variables_[0], -factor});
  }

  /// A number taken apart and put together again, or nearly.
  Expr digits(const Expr& value, const Expr& low) {
    const Expr high = stride();
    const Expr middle = floor_mod(floor_div(value, low), high);
    const Expr scale = dice_.one_in(3) ? stride() : low;
    return (floor_div(value, low * high) * high + middle) * scale +
           floor_mod(value + dice_.between(0, 1), low);
  }

  test::Dice dice_;
  std::vector<Var> variables_{Var::size("n"), Var::size("m"), Var("a")};
  Buffer data_{"D", DType::I64, {2}};
  bool loads_ = false;
  std::unordered_map<Expr, int64_t> values_;
  std::array<int64_t, 2> elements_{};
};

/// Returns at how many points the case could be checked.
int check_random_case(int64_t seed) {
  Problem problem(seed);
  const int depth = 1 + static_cast<int>(seed / 3 % 3);
  const Expr expr = seed % 3 == 0 ? problem.condition(depth) : problem.integer(depth + 1);
  Analyzer outermost;
  outermost.bind(problem.loops[0].var, problem.loops[0].extent);
  Analyzer analyzer;
  for (const Sweep& loop : problem.loops) analyzer.bind(loop.var, loop.extent);
  for (const Expr& fact : problem.facts) analyzer.assume(fact);

  const Expr simple = analyzer.simplify(expr);
  const Bounds bounds = analyzer.bounds(seed % 2 == 0 ? expr : simple);
  const std::vector<Sweep> sweeps(problem.loops.begin() + 1, problem.loops.end());
  const auto interval = expr.dtype() == DType::I64 ? interval_of(expr, sweeps, outermost) : std::nullopt;
  int checked = 0;
  for (int attempt = 0; attempt < 60; ++attempt) {
    try {
      if (!problem.sample()) continue;
      const int64_t value = problem.value_of(expr);
      std::string fault;
      if (problem.value_of(simple, false) != value) fault = "simplifies to " + to_string(simple);
      if (value < bounds.min || value > bounds.max)
        fault += fmt::format(" has bounds {} {}", bounds.min, bounds.max);
      if (interval && (value < problem.value_of(interval->min, false) ||
                       value > problem.value_of(interval->max, false))) {
        fault += " has the interval " + to_string(Shape{interval->min, interval->max});
      }
      ++checked;
      if (fault.empty()) continue;
      ADD_FAILURE() << fmt::format("seed {}: {} is {}, but {}\n{}", seed, to_string(expr), value, fault,
                                   problem.describe());
      break;
    } catch (const Problem::Undefined&) {  // Another point may do.
    }
  }
  return checked;
}

TEST(RandomExpressions, KeepTheirValuesAndLieWithinTheirBounds) {
  const int64_t first = test::setting("INGOT_FIRST_SEED", 0);
  const int64_t count = test::setting("INGOT_EXPRESSIONS", 2000);
  int64_t checked = 0;
  for (int64_t seed = first; seed < first + count; ++seed) checked += check_random_case(seed) > 0 ? 1 : 0;
  fmt::print("{} of {} cases had a point at which to check them\n", checked, count);
  EXPECT_GE(checked, count / 2);
}

}  // namespace
}  // namespace ingot::tir
