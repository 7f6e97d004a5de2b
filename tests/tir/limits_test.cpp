// Programs that are too large, files that are no programs, and short texts that could take for ever.

#include "tir/ir/limits.h"

#include <gmock/gmock.h>

#include "tests/support/tensors.h"
#include "tir/arith/analyzer.h"
#include "tir/interpreter/survey.h"
#include "tir/ir/scalar.h"
#include "tir/ir/specialize.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using test::error_of;
using testing::HasSubstr;

/// Copies of a pattern, in which {0} counts from zero and {1} from one.
std::string repeated(std::string_view pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

Function with_statements(const std::string& body) {
  return parse_function("func f<n>(I: i64[4], Y: f32[4]) {\n" + body + "\n}");
}

TEST(Limits, AreMetWhileReading) {
  const std::string doubling = repeated("0 < i64(", 30) + "n < 1" + repeated(") < 1", 30);
  const std::pair<std::string, std::string> cases[] = {
      {"temp T: f32[" + repeated("1, ", 129) + "]", "more than 128 dimensions"},
      {"temp T: f32[4294967296, 4294967296]", "takes more than 281474976710656 elements"},
      {"temp T: f32[1 << 32, n, 1 << 32]", "takes more than"},
      {"temp T: f32[4, 4] strides [4611686018427387904, 1]", "takes more than"},
      {"alloc T: f32[0 - 1]", "is negative"},
      {"temp T: f32[I[0]]", "must not depend on a loop, a `let` or data"},
      {"for i in 4 { alloc T: f32[i] }", "must not depend on a loop"},
      {"for i in 9223372036854775807 {}", "has more than 281474976710656 iterations"},
      {"for " + repeated("i{0} in 1, ", 256) + "last in 1 {}", "more than 256 loops are nested"},
      {repeated("let a{0} = 1\n", 2000), "more than 2000 names"},
      {"let x = " + doubling, "too large"},
      {"I[0] = checked_index(n, 4, 2147483647)", "from 1 to 65535"},
      {"I[0] = checked_index(n, 4, 0)", "from 1 to 65535"},
      {"prefetch Y[ramp(0, 1, 4)]", "not a vector"},
      {"let x = masked_load(Y[ramp(0, 1, 4)], ramp(0, 1, 2) < n)", "has a mask of 2"},
      {"let x = shuffle_xor(1.0, true)", "a constant mask"},
  };
  for (const auto& [body, message] : cases) {
    const std::string& text = body;
    EXPECT_THAT(error_of([&] { with_statements(text); }), HasSubstr(message)) << body.substr(0, 80);
  }
}

TEST(Limits, HoldForTheCodeOfACheckThatIsBuiltInCpp) {
  EXPECT_THAT(error_of([] { checked_index(Var("i"), 4, 2'000'000'000); }), HasSubstr("from 1 to 65535"));
}

TEST(Limits, CountAPartEachTimeThatItIsUsed) {
  Expr sum = Var::size("n");
  for (int i = 0; i < 100; ++i) sum = sum + sum;
  const Buffer buffer("I", DType::I64, {1});
  EXPECT_EQ(find_excess({.parameters = {buffer}, .body = Store{buffer, {0}, sum}}),
            "the program has more than 4000000 operations");
}

TEST(Limits, StopExpressionsThatGrow) {
  const auto chain = [](const std::string& link, int count) {
    return with_statements("let a0 = n " + repeated("let a{1} = " + link + "\n", count) + "I[0] = 0");
  };
  EXPECT_THAT(error_of([&] { survey(chain("a{0} + a{0}", 60)); }), HasSubstr("more than 1000000 operations"));
  EXPECT_THAT(error_of([&] { survey(chain("a{0}" + repeated(" + 1", 100), 60)); }),
              HasSubstr("more than 4000 levels"));
}

TEST(Limits, StopUnrolling) {
  for (const std::string loops : {"for i in 1000000000000 unrolled", "for i in 1000000000 bound vthread"}) {
    EXPECT_THAT(error_of([&] { lower(with_statements(loops + " { Y[i % 4] = 0 }")); }),
                HasSubstr("would write out more than 4000000 operations"));
  }
}

TEST(Limits, HoldAtTheSizesGiven) {
  const Function function = with_statements("temp T: f32[n, n] for i in n - 3 { Y[0] = 0 }");
  EXPECT_THAT(error_of([&] { specialize(function, {{"n", int64_t{1} << 32}}); }),
              HasSubstr("takes more than"));
  EXPECT_TRUE(Schedule(specialize(function, {{"n", 1}})).get(LoopRef{"i"}).extent.is_integer(0));
}

Scalar value_at(const Expr& expr, const Substitution& point) {
  if (expr.operands().empty()) return scalar_of(substitute(expr, point));
  std::vector<Scalar> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(value_at(operand, point));
  return evaluate(expr.op(), expr.dtype(), operands);
}

TEST(Limits, KeepTheSimplifierFromTakingExponentialTime) {
  const Var a("a"), b("b"), c("c"), d("d"), e("e");
  const Substitution point{{a, 2}, {b, -1}, {c, 1}, {d, 0}, {e, 1}};
  const std::function<Expr(const Expr&)> steps[] = {
      [&](const Expr& inner) { return if_else(inner < b, c, d); },
      [&](const Expr& inner) { return cast(DType::I64, ~(inner < b)); },
      [&](const Expr& inner) { return apply(Op::Abs, {inner}) * (int64_t{1} << 32) * (int64_t{1} << 32); },
      [&](const Expr& inner) { return (inner | b) * (b + c + d + e); },
  };
  for (const auto& step : steps) {
    Expr nest = a;
    for (int i = 0; i < 40; ++i) nest = step(nest);
    EXPECT_EQ(value_at(simplify(nest), point).integer, value_at(nest, point).integer);
  }
  const std::vector<Expr> power(60, a);
  EXPECT_TRUE(simplify(floor_div(product(power), a + b + c + d + e + 1)).is(Op::FloorDiv));
}

constexpr const char* kProgram = "func f(Y: f32[4]) {\n  block Y(i in 4) { Y[i] = 1 }  # Ones.\n}\n";
constexpr const char* kSchedule = "split(i,\n  2  # Pairs.\n)\nunroll(i1)\n";

std::string scheduled(const std::string& program, const std::string& script) {
  Schedule schedule(parse_function(program, "a.tir"));
  apply_script(schedule, script, "a.schedule");
  return to_string(schedule.function()) + to_string(parse_trace(script));
}

TEST(Files, MayComeFromAnyEditor) {
  const auto on_windows = [](std::string_view text) {
    std::string result = "\xef\xbb\xbf";
    for (const char letter : text)
      result += letter == '\n' ? "\r\n" : std::string(1, letter == ' ' ? '\t' : letter);
    return result;
  };
  const std::string expected = scheduled(kProgram, kSchedule);
  EXPECT_THAT(expected, testing::EndsWith("}\nsplit(i, 2)\nunroll(i1)\n"));
  EXPECT_EQ(scheduled(on_windows(kProgram), on_windows(kSchedule)), expected);
  EXPECT_EQ(scheduled(kProgram, on_windows("split(i, 2)\n") + on_windows("unroll(i1)")), expected);
}

TEST(Files, MayStateTheirVersion) {
  const std::string first = "# A comment.\nversion 1\n";
  EXPECT_EQ(scheduled(first + kProgram, first + kSchedule), scheduled(kProgram, kSchedule));
  EXPECT_EQ(parse_functions(first + kProgram + first + "func g() {}").size(), 2);
  EXPECT_THAT(scheduled(kProgram, "version, rest = split(i, 2)"), HasSubstr("for version in 2"));
  const std::string message = ":1:9: this text has format version 2, and this Ingot reads version 1";
  EXPECT_THAT(error_of([] { scheduled("version 2\n$new", ""); }), HasSubstr("a.tir" + message));
  EXPECT_THAT(error_of([] { scheduled(kProgram, "version 2\n$new"); }), HasSubstr("a.schedule" + message));
}

TEST(Files, OfOtherKindsAreNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "it is a Git LFS pointer"},
      {"<!DOCTYPE html>", "it is an HTML page"},
      {"\xff\xfe"
       "f",
       "it is UTF-16 text"},
      {"PK\x03\x04", "it is a zip archive"}};
  for (const auto& each : cases) {
    const std::string message = " is not a tensor program or a schedule: " + each.second;
    EXPECT_THAT(error_of([&] { scheduled(each.first, ""); }), HasSubstr("\"a.tir\"" + message));
    EXPECT_THAT(error_of([&] { scheduled(kProgram, each.first); }), HasSubstr("\"a.schedule\"" + message));
  }
}

}  // namespace
}  // namespace ingot::tir
