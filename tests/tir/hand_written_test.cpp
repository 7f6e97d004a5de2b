// Programs of shapes that the compiler never makes, which lowering and the primitives must still get right.

#include <gmock/gmock.h>

#include "tests/support/tensors.h"
#include "tir/ir/verify.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using test::error_of;
using testing::HasSubstr;

Function program(const std::string& body) {
  return parse_function("func f<n>(X: f32[n + 8], Y: f32[n + 8]) {\n" + body + "\n}");
}

/// Both as it stands and after a schedule, which proves some things ahead of lowering.
void expect_faithful(const std::string& body, const std::string& script = "") {
  SCOPED_TRACE(body);
  const Function original = program(body);
  Schedule schedule(original);
  apply_script(schedule, script);
  for (const Function& lowered : {lower(original), lower(schedule.function())}) {
    for (const int64_t size : {0, 3, 7}) EXPECT_TRUE(test::computes_same(lowered, original, {size}));
  }
}

TEST(Temporaries, KeepWhatPassesThroughAHoleInAnIterationsWrites) {
  for (const std::string iteration : {
           "T[0] = X[i]; T[2] = X[i]; Y[i] = T[1]",
           "for j in 2 { T[j * 2] = X[i] } Y[i] = T[1]",
           "for j in 3 { if j != 1 { T[j] = X[i] } } Y[i] = T[1]",
           "for j in 3 { if j + i < 3 { T[j] = X[i] } } Y[i] = T[2]",
           "for j in 3 - i { T[j] = X[i] } T[3] = 0; Y[i] = T[2]",
           "for j in 2 { T[j] = X[i]; Y[i] += T[1] }",
           "T[1] = X[i] where i % 2 == 1; Y[i] = T[1]",
       }) {
    const std::string body =
        "temp T: f32[4] for i in n { if i == 0 { for s in 4 { T[s] = 5 } } " + iteration + " }";
    expect_faithful(body, "split(i, 2)");
  }
  expect_faithful(
      "temp T: f32[n + 2] for i in n { for j in 2 { T[i + j * 2] = X[i] } if i > 0 { Y[i] = T[i + 1] } }");
  expect_faithful(
      "temp T: f32[2, 2] for i in n { if i == 0 { T[0, 1] = 5 } for j in 2 { T[j, j] = X[i] } Y[i] = T[0, 1] "
      "}");
}

TEST(Temporaries, MoveIntoALoopThatIsProvenToFillThem) {
  for (const std::string iteration : {
           "T[1] = X[i]; T[0] = 1; for j in 2 { Y[i] += T[j] }",
           "for a in 2, b in 2 { T[a + b * 2] = X[i] } for j in 4 { Y[i] += T[3 - j] }",
           "for k in 3 { if k == 0 { T[0] = 0 } T[0] += X[k]; Y[i] = T[0] }",
           "if X[i] > 0 { T[0] = X[i]; Y[i] = T[0] }",
       }) {
    const std::string body = "temp T: f32[4] for i in n { " + iteration + " }";
    expect_faithful(body);
    EXPECT_TRUE(lower(program(body)).temporaries.empty()) << body;
  }
}

TEST(Temporaries, OutliveALoopInWhichACallMayReadThem) {
  const std::string body =
      "temp T: f32[1] for i in n { if i == 0 { T[0] = 0 } call add(&T[0]); Y[i] = T[0] }";
  EXPECT_EQ(lower(program(body)).temporaries.size(), 1);
  verify(lower(program("temp T: f32[1] call add(&T[0]) does { Y[0] = 0 }")));
}

TEST(Temporaries, TakeAnyStridesAndIndices) {
  expect_faithful(
      "temp T: f32[2, 3] strides [1, 2] for i in 2, j in 3 { T[i, j] = X[i + j] } for j in 3 { Y[j] = T[1, "
      "j] }");
  expect_faithful("temp T: f32[4] for i in n { T[ramp(0, 1, 4)] = X[ramp(i, 1, 4)]; Y[i] = T[3] }");
  expect_faithful(
      "temp T: f32[5] for i in n parallel { { let m = min(i + 1, 4) for j in m { T[4 - j] = X[j] } } Y[i] = "
      "T[4] }");
  const Function strided = parse_function("func f(Y: f32[2] strides [9]) { Y[1] = 0 }");
  EXPECT_THAT(error_of([&] { lower(strided, Target()); }), HasSubstr("only an intrinsic's may have strides"));
}

TEST(Initializers, KeepTheBranchesAndLetsThatTheyLeave) {
  const std::string sum = "block S(i, reduce k) { init Y[i] = 0; Y[i] += X[i + k] }";
  expect_faithful("for k in 3, i in n { if i % 2 == 0 { " + sum + " } }");
  expect_faithful("for k in 3, i in n { if X[i] > 0 {} else { " + sum + " } }");
  expect_faithful("for k in 3, i in n { let odd = i % 2 == 1 if odd { " + sum + " } }");
  expect_faithful("for i in n, k in 3 { let unused = k " + sum + " }", "split(i, 4)");
}

TEST(Vectors, TakeWhatOnlyLooksLikeOne) {
  expect_faithful("for j in 4 vectorized { Y[j] = reduce_add(X[j]) }");
  expect_faithful("for j in 4 vectorized { if j < n { Y[j] = X[checked_index(i64(X[j]), j + 1, 1)] } }");
}

TEST(Primitives, RefuseWhatTheyCannotFollow) {
  const std::string reader = " block Y(j in 4) { Y[j] = T[j] }";
  const std::string cases[][3] = {
      {"temp T: f32[4] block T(i in 4) { T[i] = X[i] where i < 2 }" + reader, "compute_inline(T)",
       "is not one plain store"},
      {"block Y(reduce k in 4) { init Y[0] = 0; Y[0] += X[k] where k < 2 }", "rfactor(k)",
       "is not a plain sum"},
      {"block Y(i in 2) { Y[ramp(i * 4, 1, 4)] = 0 }", "cache_write(Y, local)", "is not one store"},
      {"temp T: f32[4] block T(i in 4) { T[i] = X[i] } block Y(j in 4) { Y[j] = masked_load(T[j], j < n) }",
       "compute_inline(T)", "a masked_load reads T"},
      {"temp T: i64[1] block T(i in 1) { T[i] = 2 } for j in T[0] { Y[j] = 0 }", "compute_at(T, j)",
       "reads T outside the loop j"},
      {"block Y(i in 4) { alloc T: f32[1] Y[i] = T[0] }", "cache_read(Y, T, local)", "has no input called T"},
      {"block Y(i in 4, j in i) { Y[i * 4 + j] = 0 }", "cache_write(Y, local)",
       "not known to run each point"},
      {"block Y(i in i64(X[0])) { Y[i] = 0 }", "cache_write(Y, local)", "is read from memory"},
      {"for i in 4294967296, j in 4294967296 { Y[0] = 0 }", "fuse(i, j)",
       "the fused loop would have more than"},
      {"temp T: f32[2, 2] block T(i in 2, j in 2) { T[i, j] = 0 } Y[0] = T[0, 0]",
       "pad_axis(T, 0, 2147483648); pad_axis(T, 1, 2147483648)", "after this step, \"T\" takes more than"},
      {"Y[0] = 0", "sample_choice([-9223372036854775808])", "larger than any size"},
  };
  for (const auto& each : cases) {
    Schedule schedule(program(each[0]));
    EXPECT_THAT(error_of([&] { apply_script(schedule, each[1]); }), HasSubstr(each[2])) << each[0];
  }
}

TEST(Primitives, TakeEmptyLoopsAndHugeCoefficients) {
  expect_faithful("for i in n - n - 5 { Y[i] = 0 }", "split(i, 2)");
  const Function huge =
      program("for f in n * 4294967296 * 4294967296 { block Y(i in 2 = f % 2) { Y[i] = 0 } }");
  EXPECT_EQ(to_string(Schedule(huge).function()), to_string(huge));
}

TEST(Traces, KeepTwoIntrinsicsOfOneNameApart) {
  const auto tensorized = [](const std::string& loop, const std::string& value) {
    const std::string store = "y[i] = " + value;
    return "intrinsic fill { computes func c(y: f32[4]) { block y(i in 4) { " + store +
           " } } update func u(y: f32[4]) { for i in 4 { " + store + " } } }\ntensorize(" + loop +
           ", \"fill\")\n";
  };
  const std::string script = tensorized("a", "1") + tensorized("b", "2");
  Schedule written(program("block A(a in 4) { X[a] = 1 } block B(b in 4) { Y[b] = 2 }"));
  Schedule replayed = written;
  apply_script(written, script);
  replay(replayed, parse_trace(script));
  EXPECT_EQ(to_string(replayed.function()), to_string(written.function()));
}

}  // namespace
}  // namespace ingot::tir
