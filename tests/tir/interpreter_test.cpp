#include <gmock/gmock.h>

#include "tests/support/tensors.h"
#include "tir/text/parser.h"

namespace ingot::tir {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

/// Runs statements with `X` = [1, 2, 3, 4] and `n` = 0, and returns `Y`, which starts as four times -1.
std::vector<int64_t> run(const std::string& body, const ExternalFunctions& externals = {}) {
  const Function function = parse_function("func f<n>(X: i64[4], Y: i64[4]) {" + body + "}");
  const Tensor result = Tensor::from<int64_t>({4}, {-1, -1, -1, -1});
  interpret(function, {{Tensor::from<int64_t>({2, 2}, {1, 2, 3, 4}), result}}, {{0}}, externals);
  return {result.values<int64_t>().begin(), result.values<int64_t>().end()};
}

TEST(Interpreter, MultipliesMatrices) {
  const Function function = parse_function(R"(
    func matmul<m>(A: f32[m, 7], B: f32[7, 5], C: f32[m, 5]) {
      block C(reduce k in 7, i in m, j in 5) {
        init C[i, j] = 0
        C[i, j] += A[i, k] * B[k, j]
      }
    })");
  const std::vector<Tensor> arguments = random_arguments(function, {{3}}, 1);
  interpret(function, arguments, {{3}});
  const Tensor expected = Tensor::zeros(DType::F32, {3, 5});
  for (int64_t i = 0; i < 3 * 5 * 7; ++i) {
    const int64_t row = i / 35, column = i / 7 % 5, k = i % 7;
    expected.values<float>()[i / 7] +=
        arguments[0].number_at(row * 7 + k) * arguments[1].number_at(k * 5 + column);
  }
  EXPECT_TRUE(test::is_close(arguments[2], expected));
  EXPECT_FALSE(test::is_close(arguments[2], random_tensor(DType::F32, {3, 5}, 1)));
}

TEST(Interpreter, OperationsHaveTheirMeaning) {
  for (const char* fact : {
           "-7 / 2 == -3 and rem(-7, 2) == -1 and -7 // 2 == -4 and -7 % 2 == 1 and 7 % -2 == -1",
           "7 / 0 == 0 and 7 // 0 == 0 and 7 % 0 == 0 and rem(7, 0) == 0",
           "-9223372036854775808 / -1 == -9223372036854775808 and -9223372036854775808 % -1 == 0",
           "i8(127) + 1 == -128 and u8(0) - 1 == 255 and abs(i8(-128)) == -128 and -u8(1) == 255",
           "u64(18446744073709551615) > 1 and u64(18446744073709551615) / 2 == 9223372036854775807",
           "max(u64(18446744073709551615), 1) != 1 and f32(u64(18446744073709551615)) == 1.8446744e19",
           "i8(1) << 8 == 0 and i8(1) << -1 == 0 and u8(255) >> 8 == 0",
           "i8(-8) >> 1 == -4 and i8(-8) >> 9 == -1",
           "6 & 3 == 2 and 6 | 3 == 7 and 6 ^ 3 == 5 and ~u8(1) == 254 and not false and true ^ false",
           "cast<i8>(300.0) == 127 and cast<u8>(-3.0) == 0 and cast<i32>(nan) == 0 and cast<i32>(-2.9) == -2",
           "cast<i64>(-inf) == -9223372036854775808 and cast<u64>(inf) == 18446744073709551615",
           "cast<i8>(300) == 44 and cast<bool>(0.5) and cast<bool>(256) and f32(true) == 1",
           "cast<f32>(4611686293305294849) == 4611686568183201792.0",
           "f16(2048) + 1 == 2048 and bf16(256) + 1 == 256",
           "16777216.0 + 1 == 16777216 and f64(16777216) + 1 > 16777216",
           "reinterpret<u32>(1.0) == 0x3f800000 and reinterpret<f16>(u16(0xc000)) == -2",
           "nan != nan and not (nan == nan or nan < 1 or nan >= 1)",
           "min(nan, 1) != min(nan, 1) and min(1, nan) != 1 and max(nan, 1) != 1 and max(1, nan) != 1",
           "rem(-7.5, 2) == -1.5 and round(2.5) == 2 and round(-3.5) == -4 and floor(-0.5) == -1",
           "ceil(0.5) == 1",
           "sqrt(9.0) == 3 and pow(2.0, 10) == 1024 and exp(-inf) == 0 and log(0.0) == -inf",
           "erf(inf) == 1",
           "abs(sin(0.5) - 0.4794255) + abs(cos(0.5) - 0.8775826) + abs(tan(0.5) - 0.5463025) < 1e-6",
           "abs(asin(0.5) - 0.5235988) + abs(acos(0.5) - 1.0471976) + abs(atan(0.5) - 0.4636476) < 1e-6",
           "abs(sinh(0.5) - 0.5210953) + abs(cosh(0.5) - 1.127626) + abs(tanh(0.5) - 0.4621172) < 1e-6",
           "abs(asinh(0.5) - 0.4812118) + abs(acosh(1.5) - 0.9624237) + abs(atanh(0.5) - 0.5493061) < 1e-6",
           "reduce_add(ramp(1, 2, 4)) == 16 and reduce_mul(X[ramp(0, 1, 4)]) == 24",
           "reduce_min(ramp(5, -2, 4)) == -1 and reduce_max(ramp(5, -2, 4) * 2) == 10",
       }) {
    EXPECT_EQ(run(fmt::format("Y[0] = i64({})", fact))[0], 1) << fact;
  }
}

TEST(Interpreter, StatementsHaveTheirMeaning) {
  const std::pair<const char*, std::vector<int64_t>> cases[] = {
      // Vectors.
      {"let v = ramp(0, 1, 4) Y[v] = X[v] Y[v] = Y[3 - v]", {4, 3, 2, 1}},
      {"let v = ramp(2, 1, 4) Y[v] = masked_load(X[v], v < 4) where v < 4", {-1, -1, 3, 4}},
      {"let v = ramp(2, 1, 4) Y[v - 2] = masked_load(X[v], v < 4)", {3, 4, 0, 0}},
      {"let v = ramp(0, 1, 4) Y[v] = if_else(v < 3, X[v + 1], X[v - 3])", {2, 3, 4, 1}},
      // What was never written may be carried along.
      {"temp T: i64[4] let v = ramp(0, 1, 4) T[v] = select(v < 2, X[v], T[v] + 1) Y[v] = T[v] where v < 2",
       {1, 2, -1, -1}},
      {"temp T: i64[1] if n > 0 and T[0] > 0 { Y[0] = 0 } else { Y[0] = 1 }", {1, -1, -1, -1}},
      // Strides.
      {"temp T: i64[2, 2] strides [1, 0] T[0, 0] = 5 T[1, 1] = 6 Y[0] = T[0, 1] Y[1] = T[1, 0]",
       {5, 6, -1, -1}},
      // An init runs before the first update, whichever that is, and also when there is none.
      {"for k in 4, i in 2 { block b(i, reduce r in 4 = 3 - k) { init Y[i] = 10 Y[i] += X[r] } }",
       {20, 20, -1, -1}},
      {"block b(i in 4, reduce k in 4) where 0 < k and k < i { init Y[i] = 10 Y[i] += X[k] }",
       {10, 10, 12, 15}},
      {"for k in n, i in 4, j in 2 { block b(i, reduce r in n = k * 2 + j) where i < 3 and k * 2 + j < n {"
       "  init Y[i] = 10 Y[i] += X[r] } }",
       {10, 10, 10, -1}},
      {"for again in 2 { block b(i in 4, reduce k in 2) { init Y[i] = 0 Y[i] += X[i] } }", {2, 4, 6, 8}},
      {"for f in 8 { block b(i in 4 = f % 4, reduce k in 2 = f // 4) { init Y[i] = 0 Y[i] += X[i] } }",
       {2, 4, 6, 8}},
      // Iterations may share what they only read, and have temporaries of their own.
      {"temp T: i64[1] for i in 4 parallel { T[0] = X[i] + X[0] Y[i] = T[0] }", {2, 3, 4, 5}},
      {"for i in 4 parallel { Y[i] = i } for i in 4 parallel { Y[3 - i] += 1 }", {1, 2, 3, 4}},
      // Threads.
      {"for b in 2 bound blockIdx.x { alloc S: i64[2] in shared for t in 2 bound threadIdx.x {"
       "  alloc L: i64[1] in local L[0] = t * 10 S[t] = X[b * 2 + t] barrier Y[b * 2 + t] = S[1 - t] + L[0] "
       "} }",
       {2, 11, 4, 13}},
      {"temp L: i64[2] in local for y in 2 bound threadIdx.y { alloc S: i64[2] in shared"
       "  for x in 2 bound threadIdx.x { if y == 0 { for f in 2 bound threadIdx.x { S[f] = X[f] } }"
       "    for v in 2 bound vthread { L[v] = y } barrier Y[y * 2 + x] = S[1 - x] + L[1] } }",
       {2, 1, 3, 2}},
  };
  for (const auto& [body, expected] : cases) EXPECT_EQ(run(body), expected) << body;
}

TEST(Interpreter, FaultsAreReported) {
  const std::pair<const char*, const char*> cases[] = {
      {"for i in 2, j in 4 { Y[j] = X[i + j] }",
       "X[i + j] is out of bounds: the index is [4], and \"X\" is i64[4] (at i = 1, j = 3)"},
      {"temp T: i64[2, 2] T[0, 2] = 0", "out of bounds"},
      {"Y[0] = select(n == 0, 1, X[-1])", "out of bounds"},
      {"for i in 3 { block b(v in 2 = i) { Y[v] = 0 } }", "axis \"v\" of block \"b\" is out of bounds"},
      {"temp T: i64[2, 2] Y[1] = T[1, 0] * 0",
       "T[1, 0] was never written with a value, but Y[1] depends on it"},
      {"temp T: i64[2] T[0] = T[1] Y[0] = X[T[0]]", "an index depends on it"},
      {"temp T: i64[1] if T[0] > 0 { Y[0] = 0 }", "a branch depends on it"},
      {"temp T: i64[1] for i in T[0] { Y[0] = 0 }", "the extent of a loop depends on it"},
      {"for i in 2 { alloc T: i64[1] if i == 0 { T[0] = 1 } Y[i] = T[0] }", "never written"},
      {"call f()", "no implementation of the C function \"f\""},
      {"for i in 4 parallel { Y[i // 2] = i }",
       "a race on Y[0] between iterations of loop \"i\": number 0 writes it and number 1 writes it"},
      {"for i in 3 parallel { Y[i] = Y[i + 1] }", "number 0 reads it and number 1 writes it"},
      {"for i in 4 parallel { let y = Y[3] Y[i] = y }", "number 0 reads it and number 3 writes it"},
      {"temp T: i64[1] for i in 2 parallel { if i == 0 { T[0] = 1 } Y[i] = T[0] }", "a race on T[0]"},
      {"for b in 2 bound blockIdx.x, t in 2 bound threadIdx.x { barrier Y[t] = b }",
       "iterations of loop \"b\""},
      {"temp S: i64[4] in shared for t in 4 bound threadIdx.x { S[t] = t Y[t] = S[t // 2] }",
       "a race on S[0] between threads, with no barrier in between: number 0 writes it and number 1 reads "
       "it"},
      {"temp S: i64[4] in shared for t in 4 bound threadIdx.x, k in 2 { S[t] = k barrier Y[t] = S[3 - t] }",
       "a race on S[1]"},
      {"for t in 4 bound threadIdx.x { if t < 2 { barrier } }",
       "threads 0 and 2 do not reach the same barrier"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text = body;
    EXPECT_THAT(error_of([&] { run(text); }), HasSubstr(message)) << body;
  }
}

TEST(Interpreter, CallsTheGivenFunctions) {
  const auto fill = [](std::span<const CallArgument> arguments) {
    std::fill_n(static_cast<int64_t*>(arguments[0].pointer), arguments[1].scalar.integer, 7);
  };
  EXPECT_THAT(run("temp T: i64[4] call fill(&T[2], X[1]) Y[0] = T[3]", {{"fill", fill}}),
              ElementsAre(7, -1, -1, -1));
}

TEST(Interpreter, ReturnsTheCodeOfAFailedCheck) {
  const Function function = parse_function("func f<n>(X: f32[2]) { X[checked_index(n, 2, 5)] = 0 }");
  const std::vector arguments{Tensor::zeros(DType::F32, {2})};
  EXPECT_EQ(interpret(function, arguments, {{1}}), 0);
  EXPECT_EQ(interpret(function, arguments, {{2}}), 5);
  EXPECT_THAT(error_of([&] { interpret(function, arguments); }), HasSubstr("takes 1 tensors and 1 sizes"));
  EXPECT_THAT(error_of([&] { interpret(function, {{Tensor::zeros(DType::F32, {3})}}, {{1}}); }),
              HasSubstr("the parameter \"X\" is f32[2], but its argument is f32[3]"));
}

}  // namespace
}  // namespace ingot::tir
