#include <gmock/gmock.h>

#include <sstream>

#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

struct Case {
  const char* name;
  /// It has one size, `n`.
  const char* program;
  const char* pass;
  /// The body after that pass, on one line.
  const char* expected;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }

std::string body_on_one_line(const Function& function) {
  std::istringstream words(to_string(function.body));
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

class Lowering : public testing::TestWithParam<Case> {};

TEST_P(Lowering, GivesTheExpectedTextAndKeepsTheResultAtEveryStage) {
  const Function function = parse_function(std::string("func f<n>") + GetParam().program);
  std::string text;
  lower(function, [&](std::string_view pass, const Function& result) {
    if (pass == GetParam().pass) text = body_on_one_line(result);
    for (const int64_t size : {0, 1, 4, 11}) {
      EXPECT_TRUE(test::computes_same(result, function, {size})) << "after " << pass << ", with n = " << size;
    }
  });
  EXPECT_EQ(text, GetParam().expected);
}

const Case kCases[] = {
    {"InitializerLeavesAnEmptyReduction", R"((X: f32[3, n], S: f32[3]) {
       for k in n, i in 3 { block S(i, reduce k) { init S[i] = 0; S[i] += X[i, k] } } })",
     "remove_blocks", "for i in 3 { if 0 == 0 { S[i] = 0.0 } } for k in n, i in 3 { S[i] += X[i, k] }"},
    {"InitializerKeepsOnlySpatialGuards", R"((X: f32[3, n], S: f32[3]) {
       for a in (n + 3) // 4, j in 4, b in 4 {
         block S(i in 3 = j, reduce k in n = a * 4 + b) where j < 3 and a * 4 + b < n { init S[i] = 0; S[i] += X[i, k] } } })",
     "remove_blocks",
     "for j in 4 { if 0 * 4 + 0 == 0 and j < 3 { S[j] = 0.0 } } for a in (n + 3) // 4, j in 4, b in 4 { if j "
     "< 3 and a * 4 + b < n { S[j] += X[j, a * 4 + b] } }"},
    {"InitializerStaysInALoopOfBothKinds", R"((X: f32[3, 5], S: f32[3]) {
       for t in 15 { block S(i in 3 = t // 5, reduce k in 5 = t % 5) { init S[i] = 0; S[i] += X[i, k] } } })",
     "remove_blocks", "for t in 15 { if t % 5 == 0 { S[t // 5] = 0.0 } S[t // 5] += X[t // 5, t % 5] }"},
    {"TemporaryShrinksToAWindow", R"((X: f32[n + 2], Y: f32[n]) {
       temp T: f32[n + 2]
       for i in n { for j in 3 { T[i + j] = X[i + j] * 2 } Y[i] = T[i] + T[i + 2] } })",
     "simplify", "for i in n { alloc T: f32[3] for j in 3 { T[j] = X[i + j] * 2.0 } Y[i] = T[0] + T[2] }"},
    {"TemporaryShrinksToASymbolicRow", R"((X: f32[3, n], Y: f32[3, n]) {
       temp T: f32[3, n]
       for i in 3 { for j in n { T[i, j] = X[i, j] } for j in n { Y[i, j] = T[i, n - 1 - j] } } })",
     "simplify",
     "for i in 3 { alloc T: f32[n] for j in n { T[j] = X[n * i + j] } for j in n { Y[n * i + j] = T[n - j - "
     "1] } }"},
    {"TemporaryIndexedByDataStaysWhole", R"((I: u8[n], Y: f32[n]) {
       temp T: f32[4]
       for i in n { for j in 4 { T[j] = f32(i * j) } Y[i] = T[i64(I[i]) % 4] } })",
     "simplify", "for i in n { alloc T: f32[4] for j in 4 { T[j] = f32(i * j) } Y[i] = T[i64(I[i]) % 4] }"},
    {"TemporaryThatCarriesASumOutlivesTheLoop", R"((X: f32[2, n], Y: f32[2, n]) {
       temp T: f32[2]
       for r in 2, i in n { if i == 0 { T[r] = 0 } T[r] += X[r, i]; Y[r, i] = T[r] } })",
     "simplify",
     "for r in 2 { alloc T: f32[1] for i in n { if i == 0 { T[0] = 0.0 } T[0] += X[n * r + i] Y[n * r + i] = "
     "T[0] } }"},
    {"TemporaryReadFromAnEarlierIterationOutlivesTheLoop", R"((X: f32[n], Y: f32[n]) {
       temp T: f32[n]
       for i in n { T[i] = X[i] * 2; Y[i] = T[max(i - 1, 0)] } })",
     "simplify", "for i in n { T[i] = X[i] * 2.0 Y[i] = T[max(i - 1, 0)] }"},
    {"StridesAreFlattened", R"((X: f32[2, 3], Y: f32[3, 2]) {
       temp T: f32[2, 3] strides [5, 1]
       for i in 2, j in 3 { T[i, j] = X[i, j] }
       for j in 3, i in 2 { Y[j, i] = T[i, j] } })",
     "flatten_buffers",
     "for i in 2, j in 3 { T[0 + i * 5 + j * 1] = X[i * 3 + j] } for j in 3, i in 2 { Y[j * 2 + i] = T[0 + i "
     "* 5 + j * 1] }"},
    {"GuardsMoveOutAndUnitLoopsGo", R"((Y: f32[n, 4]) {
       for i in 6, u in 1, j in 4 { if i < n and j < 4 { Y[i + u, j] = 1 } } })",
     "simplify", "for i in 6 { if i < n { for j in 4 { Y[i * 4 + j] = 1.0 } } }"},
    {"GuardOnDataStaysInItsLoop", R"((Y: f32[4]) {
       for i in 4 { if Y[0] < 2 { Y[0] += 1 } } })",
     "simplify", "for i in 4 { if Y[0] < 2.0 { Y[0] += 1.0 } }"},
    {"TailIsPeeled", R"((X: f32[n], Y: f32[n]) {
       for i in (n + 3) // 4 @peel { for j in 4 { if i * 4 + j < n { Y[i * 4 + j] = X[i * 4 + j] } } } })",
     "simplify_unrolled",
     "for i in n // 4, j in 4 { Y[i * 4 + j] = X[i * 4 + j] } if n // 4 < (n + 3) // 4 { for j in 4 { if n "
     "// 4 * 4 + j < n { Y[n // 4 * 4 + j] = X[n // 4 * 4 + j] } } }"},
    {"BothBordersArePeeled", R"((X: f32[9], Y: f32[9]) {
       for i in 9 @peel { Y[i] = if_else(1 <= i, X[i - 1], 0) + if_else(i + 2 < 9, X[i + 2], 0) } })",
     "simplify_unrolled",
     "Y[0] = 0.0 + X[2] for i in 6 { Y[i + 1] = X[i] + X[i + 3] } for i in 2 { Y[i + 7] = X[i + 6] + 0.0 }"},
    {"BordersMayOverlap", R"((X: f32[n], Y: f32[n]) {
       for i in n @peel { Y[i] = if_else(3 <= i and i + 3 < n, X[i - 3] + X[i + 3], 0) } })",
     "simplify_unrolled",
     "for i in min(n, 3) { Y[i] = 0.0 } for i in max(min(n, 3), n - 3) - min(n, 3) { Y[i + min(n, 3)] = X[i "
     "+ min(n, 3) - 3] + X[i + min(n, 3) + 3] } for i in n - max(min(n, 3), n - 3) { Y[i + max(min(n, 3), n "
     "- 3)] = 0.0 }"},
    {"OnlyConstantExtentsUnroll", R"((Y: f32[n, 2]) {
       for i in n unrolled, j in 2 unrolled { Y[i, j] = f32(j) } })",
     "simplify_unrolled", "for i in n unrolled { Y[i * 2] = 0.0 Y[i * 2 + 1] = 1.0 }"},
    {"TailBecomesAMask", R"((X: f32[n], B: f32[1], Y: f32[n]) {
       for i in (n + 3) // 4, j in 4 vectorized { if i * 4 + j < n { Y[i * 4 + j] = X[i * 4 + j] + B[0] } } })",
     "vectorize_loops",
     "for i in (n + 3) // 4 { Y[ramp(i * 4, 1, 4)] = masked_load(X[ramp(i * 4, 1, 4)], ramp(i * 4, 1, 4) < "
     "broadcast(n, 4)) + broadcast(B[0], 4) where ramp(i * 4, 1, 4) < broadcast(n, 4) }"},
    {"ScalarLoadUnderAMaskIsGuarded", R"((X: f32[n], Y: f32[4]) {
       for j in 4 vectorized { if j + 1 < n { Y[j] = X[1] } else { Y[j] = 0 } } })",
     "vectorize_loops",
     "Y[ramp(0, 1, 4)] = broadcast(masked_load(X[1], 2 <= n), 4) where ramp(1, 1, 4) < broadcast(n, 4) "
     "Y[ramp(0, 1, 4)] = broadcast(0.0, 4) where not (ramp(1, 1, 4) < broadcast(n, 4))"},
    {"LazyChoiceBecomesMaskedLoads", R"((A: f32[3], B: f32[1], Y: f32[4]) {
       for j in 4 vectorized { Y[j] = if_else(j < 3, A[j], B[j - 3]) } })",
     "vectorize_loops",
     "Y[ramp(0, 1, 4)] = select(ramp(0, 1, 4) < broadcast(3, 4), masked_load(A[ramp(0, 1, 4)], ramp(0, 1, 4) "
     "< broadcast(3, 4)), broadcast(B[0], 4))"},
    {"MaskedReductionIsHorizontal", R"((X: f32[n], S: f32[1]) {
       for j in 4 vectorized { if j < n { S[0] = max(S[0], X[j]) } } })",
     "vectorize_loops",
     "if 1 <= n { S[0] = max(S[0], reduce_max(select(ramp(0, 1, 4) < broadcast(n, 4), masked_load(X[ramp(0, "
     "1, 4)], ramp(0, 1, 4) < broadcast(n, 4)), broadcast(-inf, 4)))) }"},
    {"CheckIgnoresLanesThatAreOff", R"((I: u8[4], Y: i64[4]) {
       for j in 4 vectorized { if j < n { Y[j] = checked_index(i64(I[j]) % n, n, 7) } } })",
     "vectorize_loops",
     "Y[ramp(0, 1, 4)] = checked_index(select(ramp(0, 1, 4) < broadcast(n, 4), i64(I[ramp(0, 1, 4)]) % "
     "broadcast(n, 4), broadcast(0, 4)), select(ramp(0, 1, 4) < broadcast(n, 4), broadcast(n, 4), "
     "broadcast(1, 4)), 7) where ramp(0, 1, 4) < broadcast(n, 4)"},
    {"RemainderOfAnEmptyExtentIsNotInBounds", R"((X: f32[n], Y: f32[4]) {
       for j in 4 vectorized { Y[j] = if_else(j < n * 2, X[j % n], 0) } })",
     "vectorize_loops",
     "Y[ramp(0, 1, 4)] = select(ramp(0, 1, 4) < broadcast(n * 2, 4), masked_load(X[ramp(0, 1, 4) % "
     "broadcast(n, 4)], ramp(0, 1, 4) < broadcast(n * 2, 4)), broadcast(0.0, 4))"},
    {"LanesThatMayCollideStaySerial", R"((Y: f32[2]) {
       for j in 4 vectorized { Y[j // 2] += 1 } })",
     "vectorize_loops", "for j in 4 { Y[j // 2] += 1.0 }"},
};

INSTANTIATE_TEST_SUITE_P(Passes, Lowering, testing::ValuesIn(kCases),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace ingot::tir
