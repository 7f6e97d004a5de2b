#include <gmock/gmock.h>

#include <bit>
#include <random>
#include <set>

#include "tests/support/tensors.h"
#include "tir/ir/scalar.h"
#include "tir/ir/verify.h"
#include "tir/text/expr_parser.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using test::error_of;
using testing::HasSubstr;

constexpr const char* kEverything =
    R"(func "odd name"<n, offset: i64>(A: f32[n, 8], "for": i8[], Out: f64[n * 2]) {
  temp T: f16[4, 16] in shared strides [17, 1]
  temp Flat: f32[64] in "my scope"
  for b in n parallel @note="two \"words\"\x0a" @peel {
    for i in 4, k in 2 {
      block Sum(b, row in 8 = i * 2 + 1, reduce k) where i < 3 and b != 1 @tag {
        init A[b, row] = 0.0
        A[b, row] += f32("for"[]) * 0.1
      }
    }
    {
      let wide = ramp(b, 2, 4)
      alloc L: f32[4] in local
      L[ramp(0, 1, 4)] = masked_load(Flat[wide], wide < broadcast(n, 4)) where wide != broadcast(0, 4)
      call "my::f"(&L[0], offset, i32(7))
    }
    if b == 0 {
      prefetch A[b + 1, 0]
    } else if b == 1 {
    } else {
      Out[checked_index(offset, n * 2, 3)] = 0.1
    }
  }
  for t in 4 bound threadIdx.x {
    for v in 16 vectorized {
      T[t, v] = -inf
    }
    barrier
    for u in 2 unrolled {
      block Nested(reduce r = u) {
        init {
          Flat[0] = nan
          Flat[1] = -0.0
        }
      }
    }
  }
}
)";

TEST(Text, EveryStatementRoundTrips) { EXPECT_EQ(to_string(parse_function(kEverything)), kEverything); }

TEST(Text, ShortFormsAreFilledIn) {
  const Function function = parse_function(
      "\xef\xbb\xbf# A comment\r\nfunc f<n>(A: f64[n, 3], B: f64[n],) {\r\n"
      "\tblock B(i in n, reduce k in 3) { init { B[i] = 1 }; B[i] *= select(0 < k <= i, A[i, k], 0.1) "
      "}\r\n}");
  EXPECT_EQ(to_string(function), R"(func f<n>(A: f64[n, 3], B: f64[n]) {
  for i in n, k in 3 {
    block B(i, reduce k) {
      init B[i] = 1.0
      B[i] = B[i] * select(0 < k and k <= i, A[i, k], 0.1)
    }
  }
}
)");
}

TEST(Text, ReadsSeveralFunctions) {
  EXPECT_EQ(parse_functions("# Lines may end so.\rfunc a() {}\xc2\xa0 func b() {}").at(1).name, "b");
  EXPECT_THAT(error_of([] { parse_functions("func a() {}\nfunc a() {}"); }),
              HasSubstr(":2:1: two functions"));
}

TEST(Text, ClashingNamesGetSuffixesButLoopsKeepTheirs) {
  const Var size = Var::size("i"), outer("i"), inner("i"), value("j"), loop("j");
  const Buffer first("x", DType::I64, {size}), second("x", DType::I64, {size});
  const Stmt body = Let{value, inner, For{loop, 1, Store{first, {outer}, second({value + loop})}}};
  const std::string text =
      to_string(Function{"f", {first, second}, {size}, {}, For{outer, size, For{inner, 1, body}}});
  EXPECT_EQ(text, R"(func f<i_1>(x: i64[i_1], x_1: i64[i_1]) {
  for i in i_1, i_2 in 1 {
    let j_1 = i_2
    for j in 1 {
      x[i] = x_1[j_1 + j]
    }
  }
}
)");
  EXPECT_EQ(to_string(parse_function(text)), text);
}

TEST(Text, MarksALoopOrABlock) {
  const Function function =
      parse_function("func f(A: f32[2, 3]) { block j(i in 2, j in 3) { A[i, j] = 0 } }");
  EXPECT_THAT(to_string(function, {Mark::Kind::Loop, "j"}), HasSubstr("  for i in 2, j in 3 {\n"
                                                                      "              ^^^^^^\n    block"));
  EXPECT_THAT(to_string(function, {Mark::Kind::Block, "j"}), HasSubstr("    block j(i, j) {\n    ^^^^^^^\n"));
}

/// Grows a pool of expressions by applying random operations to it, and keeps those that have a type.
TEST(Text, RandomExpressionsRoundTripExactly) {
  std::mt19937_64 random(1);
  const auto any_dtype = [&] { return static_cast<DType>(random() % (static_cast<int>(DType::I4) + 1)); };
  const Buffer buffer("a b", DType::F32, {9});
  std::map<std::string, Expr> variables;
  const NameScope scope{[&](const std::string& name) { return variables.at(name); },
                        [&](const std::string&) { return buffer; }};
  // Random operands never suit a warp operation. The tests of GPU lowering print and parse those.
  constexpr int kKinds = static_cast<int>(Op::ShuffleXor) - static_cast<int>(Op::Load);
  std::set<Op> seen;
  for (int round = 0; round < 300; ++round) {
    std::vector<Expr> pool;
    const DType main = round % 4 == 0 ? DType::I64 : round % 4 == 1 ? DType::I32 : any_dtype();
    for (const DType dtype : {main, main, DType::Bool}) {
      const std::string name(runtime::name_of(dtype));
      const uint64_t bits = random() >> (random() % 2 * 60);
      pool.push_back(variables.try_emplace(name, Var(name, dtype)).first->second);
      pool.push_back(constant(load_scalar(dtype, &bits)));
      pool.push_back((random() % 2 == 0 ? lowest : highest)(dtype));
    }
    for (int step = 0; step < 40; ++step) {
      const auto op = static_cast<Op>(static_cast<int>(Op::Load) + random() % kKinds);
      std::vector<Expr> operands;
      while (operands.size() < std::abs(arity_of(op))) operands.push_back(pool[random() % pool.size()]);
      const auto make = [&] {
        switch (op) {
          case Op::Load: return load(buffer, operands);
          case Op::MaskedLoad: return masked_load(buffer, operands[0], operands[1]);
          case Op::Address: return address_of(buffer, operands);
          case Op::Cast: return cast(any_dtype(), operands[0]);
          case Op::Reinterpret: return reinterpret(any_dtype(), operands[0]);
          case Op::CheckedIndex: return checked_index(operands[0], operands[1], step + 1);
          case Op::Ramp: return ramp(operands[0], operands[1], 4);
          case Op::Broadcast: return broadcast(operands[0], 4);
          default: return tir::apply(op, operands);
        }
      };
      if (error_of([&] { pool.push_back(make()); }) != "no error") continue;
      seen.insert(op);
      const std::string text = to_string(pool.back());
      ASSERT_TRUE(parse_expr(text, scope) == pool.back()) << text;
    }
  }
  EXPECT_EQ(seen.size(), kKinds);
}

TEST(Text, AwkwardFloatsRoundTripExactly) {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
    for (const double value : {0.1, -0.0, 100.0, 65504.0, 1e16, 7.038531e-26, 1e-45, 5e-324, 3.4028235e38,
                               1.7976931348623157e308, std::bit_cast<double>(0xfffc000000000000)}) {
      const Expr number = constant(dtype, value);
      EXPECT_TRUE(parse_expr(to_string(number), {}) == number) << to_string(number);
    }
  }
}

TEST(Text, AnErrorShowsItsLine) {
  EXPECT_EQ(error_of([] { parse_function("func f(\"é\": f32[1]) {\r\n\t\"é\"[0] = x\r\n}", "a.tir"); }),
            "a.tir:2:11: there is no variable \"x\" here\n  \t\"é\"[0] = x\n  \t         ^");
}

TEST(Text, MistakesAreNamed) {
  const auto repeated = [](const std::string& text, int count) {
    std::string result;
    while (count-- > 0) result += text;
    return result;
  };
  const std::pair<std::string, std::string> cases[] = {
      {"A[0] = 1 $", "2:10: `$` has no meaning here"},
      {"A[0] = \u22121", "may go beyond ASCII"},
      {"A[0] = 1x", "this is not a number"},
      {"call \"f()", "never closed"},
      {"call \"\\q\"()", "the escapes are"},
      {"A[0] = (1", "expected `)`, but found `}`"},
      {"A[0] = min(1)", "min takes 2 operands, not 1"},
      {"A[0] = sine(1)", "there is no function \"sine\""},
      {"A[0] = A", "is a buffer, and needs indices"},
      {"A[0] = 1e39", "does not fit f32"},
      {"I[0] = 128", "does not fit i8"},
      {"I[0] = I[0] * 0.5", "does not fit i8"},
      {"A[0] = A[0] + I[0]", "2:13: add needs operands of one type"},
      {"A[0] += I[0]", "2:6: add needs operands of one type"},
      {"I[0] = I[0] and 1", "`and` takes bool, not i8"},
      {"A[0] = I[0]", "2:1: the value stored to \"A\" is i8, not f32"},
      {"A[0] = broadcast(1.0, 4)", "is 4 lanes of f32, not f32"},
      {"A[0] = broadcast(1.0, n)", "expected a number from 1 to"},
      {"A[0] = 1 where 1", "the mask of the store to \"A\" is i64, not bool"},
      {"A[0, 0] = 1", "has 1 dimensions, but is given 2 indices"},
      {"A[I[0]] = 1", "an index of \"A\" is i8"},
      {"B[0] = 1", "there is no buffer \"B\""},
      {"{ alloc B: f32[1] } B[0] = 1", "there is no buffer \"B\""},
      {"alloc A: f32[1]", "already a buffer"},
      {"alloc B: float[1]", "expected a dtype"},
      {"alloc B: f32[2, 2] strides [1]", "2 dimensions, but 1 strides"},
      {"x = 1", "use `let`"},
      {"let p = &A[0]", "only be an argument of a call"},
      {"for n in 2 {}", "already a variable \"n\""},
      {"for i in 2.0 {}", "the extent of \"i\" is f32"},
      {"for i in -1 {}", "is negative"},
      {"for i in 2 bound thread.x {}", "which is not blockIdx"},
      {"if n {}", "is i64, not bool"},
      {"block b(i) {}", "needs an extent"},
      {"for i in 2 { block b() { A[i] = 0 } }", "2:26: block \"b\" uses \"i\" from outside"},
      {"let x = 1 block b(i in 2 = x) { A[i] = 0 }", "uses a `let`"},
      {"block b() {} block b() {}", "2:14: two blocks are named \"b\""},
      {"block b(i in 2) { init A[i] = 0 }", "has an init, but no reduce axis"},
      {"block b(reduce k in 2) { init A[0] = f32(k) }", "uses the reduce axis"},
      {"block b(i in 2, k in 2) { A[i] += 1 }", "axis \"k\" of block \"b\" is a spatial axis, but"},
      {"block b(reduce k in 2) { let j = k A[j] += 1 }", "is a reduce axis, but the store to \"A\" uses it"},
      {repeated("{", 100000), "nested too deeply"},
      {repeated("if true {} else ", 100000), "nested too deeply"},
      {repeated("block b() { init ", 100000), "nested too deeply"},
      {"A[0] = " + repeated("-(", 100000), "nested too deeply"},
      {"A[0] = 1" + repeated(" + 1", 100000), "too large"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text = "func f<n>(A: f32[4], I: i8[4]) {\n" + body + "\n}";
    EXPECT_THAT(error_of([&] { parse_function(text); }), HasSubstr(message)) << body.substr(0, 80);
  }
}

TEST(Text, EveryTruncationIsAnError) {
  const std::string_view text = kEverything;
  for (size_t length = 0; length + 1 < text.size(); ++length) {
    EXPECT_THROW(parse_function(text.substr(0, length)), Error) << length;
  }
}

TEST(Verify, RefusesWhatOnlyCodeCanBuild) {
  const Var i("i");
  const Buffer declared("A", DType::I64, {4}), stray("B", DType::I64, {4});
  const std::pair<Stmt, std::string> cases[] = {
      {Store{declared, {i}, 0}, "the variable \"i\" is not bound here"},
      {For{i, 2, For{i, 2}}, "\"i\" is bound again"},
      {Store{declared, {0}, stray({0})}, "\"B\" is not declared here"},
      {Allocate{declared}, "\"A\" is declared twice"},
      {Let{i, boolean(true)}, "the value of \"i\" is bool, not i64"},
      {Block{"b", {{i, 4}}}, "the binding of axis \"i\" is missing"},
  };
  for (const auto& [body, message] : cases) {
    const Function function{"f", {declared}, {}, {}, body};
    EXPECT_THAT(error_of([&] { verify(function); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace ingot::tir
