#include <gmock/gmock.h>

#include "plan/schedule.h"
#include "tests/support/tensors.h"
#include "tir/interpreter/interpreter.h"
#include "tir/ir/traverse.h"
#include "tir/lower/lower.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using testing::HasSubstr;

/// Lowers a program, and checks that its threads compute what its loops would if they were plain ones.
/// Returns the lowered text.
std::string lowered(const std::string& text, const std::vector<int64_t>& sizes = {}) {
  const Function function = parse_function(text);
  Function serial = function;
  serial.body = rewrite(function.body, [](const Stmt& statement) -> Stmt {
    const auto* loop = statement.as<For>();
    return loop != nullptr ? For{loop->var, loop->extent, loop->body} : statement;
  });
  const Function result = lower(function);
  EXPECT_TRUE(test::computes_same(result, serial, sizes)) << text;
  EXPECT_EQ(to_string(parse_function(to_string(result))), to_string(result));
  return to_string(result);
}

int count(const std::string& text, const std::string& word) {
  int found = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++found;
  return found;
}

TEST(GpuLowering, ThreadsFetchTilesTogether) {
  const std::string text = lowered(R"(
    func matmul<m>(A: f32[m, 12], B: f32[12, 16], C: f32[m, 16]) {
      temp As: f32[m, 12] in shared
      temp Bs: f32[12, 16] in shared
      temp Cl: f32[m, 16] in local
      for b in (m + 5) // 6 bound blockIdx.x, v in 2 bound vthread, y in 3 bound threadIdx.y, x in 4 bound threadIdx.x {
        for k0 in 3 {
          for o in 2, fy in 3 bound threadIdx.y, fx in 4 bound threadIdx.x {
            block As(i in m = b * 6 + o * 3 + fy, k in 12 = k0 * 4 + fx) where b * 6 + o * 3 + fy < m {
              As[i, k] = A[i, k]
            }
          }
          for r in 4, fx in 4 bound threadIdx.x, lane in 4 vectorized {
            block Bs(k in 12 = k0 * 4 + r, j in 16 = fx * 4 + lane) { Bs[k, j] = B[k, j] }
          }
          for k1 in 4, i1 in 2, j1 in 2 {
            block Cl(i in m = b * 6 + y * 2 + i1, j in 16 = v * 8 + x * 2 + j1, reduce k in 12 = k0 * 4 + k1)
                where b * 6 + y * 2 + i1 < m {
              init Cl[i, j] = 0
              Cl[i, j] += As[i, k] * Bs[k, j]
            }
          }
        }
        for i1 in 2, j1 in 2 {
          block C(i in m = b * 6 + y * 2 + i1, j in 16 = v * 8 + x * 2 + j1) where b * 6 + y * 2 + i1 < m {
            C[i, j] = Cl[i, j]
          }
        }
      }
    })",
                                   {15});
  EXPECT_THAT(text, HasSubstr("alloc As: f32[24] in shared"));
  EXPECT_THAT(text, HasSubstr("alloc Bs: f32[64] in shared"));
  EXPECT_THAT(text, HasSubstr("alloc Cl: f32[8] in local"));
  EXPECT_EQ(count(text, "barrier"), 2) << text;
  EXPECT_EQ(count(text, "bound"), 3);
  EXPECT_EQ(count(text, "= A["), 1) << "virtual threads share the fetch";
}

TEST(GpuLowering, SiblingLoopsOfDifferentLengthsBecomeOne) {
  const std::string text = lowered(R"(
    func blur(X: f32[3, 18], Y: f32[16]) {
      temp S: f32[3, 18] in shared
      temp L: f32[16] in local
      for b in 2 bound blockIdx.y {
        for k in 3 {
          for t in 10 bound threadIdx.x { block S(k, i in 18 = b * 8 + t) { S[k, i] = X[k, i] } }
          for t in 8 bound threadIdx.x, r in 3 {
            block L(i in 16 = b * 8 + t, reduce k, reduce r) { init L[i] = 0  L[i] += S[k, i + r] }
          }
        }
        for t in 8 bound threadIdx.x { block Y(i in 16 = b * 8 + t) { Y[i] = L[i] } }
      }
    })");
  EXPECT_THAT(text, HasSubstr("alloc S: f32[10] in shared"));
  EXPECT_THAT(text, HasSubstr("alloc L: f32[1] in local"));
  EXPECT_EQ(count(text, "in 10 bound threadIdx.x"), 1);
}

TEST(GpuLowering, IndependentThreadsNeedNoBarrier) {
  const std::string text = lowered(R"(
    func f(X: f32[9, 5], Y: f32[8]) {
      temp T: f32[9, 5]
      for k in 5, t in 8 bound threadIdx.x { block Y(t, reduce k) { init Y[t] = 0  Y[t] += X[t, k] } }
      for t in 8 bound threadIdx.x {
        for r in 2 { block T(i in 9 = t + r) { T[i, 0] = X[i, 0] * 2 } }
        block Z(t) { Y[t] += T[t, 0] - T[t + 1, 0] }
      }
    })");
  EXPECT_EQ(count(text, "barrier"), 0);
  EXPECT_THAT(text, HasSubstr("alloc T: f32[2] in local"));
}

TEST(GpuLowering, OverlappingTilesOfOneLoopGetASliceEach) {
  const std::string text = lowered(R"(
    func f(X: f32[5, 3], Y: f32[4]) {
      temp S: f32[5] in shared
      for t in 4 bound threadIdx.x {
        for r in 2 parallel, k in 3 { block S(i in 5 = t + r, reduce k) { init S[i] = 0  S[i] += X[i, k] } }
        block Y(t) { Y[t] = S[t] * S[t + 1] }
      }
    })");
  EXPECT_THAT(text, HasSubstr("alloc S: f32[8] in shared"));
}

TEST(GpuLowering, BarriersLeaveBranchesThatOnlySomeThreadsTake) {
  lowered(R"(
    func f(X: f32[4, 4], Y: f32[4, 4]) {
      temp S: f32[4, 4] in shared
      for y in 4 bound threadIdx.y {
        if y < 3 {
          for x in 4 bound threadIdx.x { S[y, x] = X[y, x] }
          for x in 4 bound threadIdx.x { Y[y, x] = S[y, 3 - x] }
        } else {
          Y[y, 0] = 1
        }
      }
    })");
}

TEST(GpuLowering, VirtualThreadsKeepTheirOwnSharedValues) {
  const std::string text = lowered(R"(
    func f(X: i32[3, 2, 6], Y: i32[3, 2]) {
      for v in 3 bound vthread.x, w in 2 bound vthread.y, k in 6 bound threadIdx.x {
        block Y(v, w, reduce k) { init Y[v, w] = 5  Y[v, w] += X[v, w, k] }
      }
    })");
  EXPECT_THAT(text, HasSubstr("i32[36] in shared"));
}

TEST(GpuLowering, ReducesAcrossGroupsOfAnySize) {
  for (const int group : {1, 2, 3, 7, 32, 33, 48}) {
    lowered(fmt::format(R"(
      func f<n>(X: f32[5, 2, n], Sum: f32[5, 2], Most: f32[5, 2]) {{
        for b in 2 bound blockIdx.x, k0 in (n + {0} - 1) // {0}, k1 in {0} bound threadIdx.y, t in 3 bound threadIdx.x, a in 2 {{
          block both(i in 5 = b * 3 + t, a, reduce k in n = k0 * {0} + k1) where b * 3 + t < 5 and k0 * {0} + k1 < n {{
            init {{ Sum[i, a] = 1  Most[i, a] = -2 }}
            Sum[i, a] += X[i, a, k]
            Most[i, a] = max(X[i, a, k] - 1, Most[i, a])
          }}
        }}
      }})",
                        group),
            {group == 7 ? 0 : 40});
  }
}

TEST(GpuLowering, AReductionMayBeTheWholeKernel) {
  lowered(R"(
    func f(X: f32[3, 5], Y: f32[]) {
      for r in 3, k in 5 bound threadIdx.x { block Y(reduce r, reduce k) { init Y[] = 2  Y[] *= X[r, k] } }
    })");
  lowered(
      "func f(Y: f32[]) { for k in 0 bound threadIdx.x { block Y(reduce k) { init Y[] = 2  Y[] += 1 } } }");
}

TEST(GpuLowering, EveryThreadGetsALocalResult) {
  lowered(R"(
    func softmax(X: f32[3, 12], Y: f32[3, 12]) {
      temp Most: f32[3] in local
      temp Sum: f32[3] in shared
      for i in 3 bound blockIdx.x {
        for y in 2 bound threadIdx.y, x in 6 bound threadIdx.x {
          block Most(i, reduce k in 12 = y * 6 + x) { init Most[i] = -inf  Most[i] = max(Most[i], X[i, k]) }
        }
        for x in 4 bound threadIdx.x, o in 3 {
          block Sum(i, reduce k in 12 = o * 4 + x) { init Sum[i] = 0  Sum[i] += exp(X[i, k] - Most[i]) }
        }
        for y in 2 bound threadIdx.y, x in 6 bound threadIdx.x {
          block Y(i, k in 12 = y * 6 + x) { Y[i, k] = exp(X[i, k] - Most[i]) / Sum[i] }
        }
      }
    })");
}

TEST(GpuLowering, KeepsHandWrittenBarriers) {
  const Function function = parse_function(R"(
    func reverse(X: f32[4], Y: f32[4]) {
      temp T: f32[4]
      for t in 4 bound threadIdx.x { T[t] = X[t]  barrier  Y[t] = T[3 - t] }
    })");
  EXPECT_TRUE(test::computes_same(lower(function), function));
}

TEST(GpuLowering, RefusesWhatAGpuCannotRun) {
  const std::pair<std::string, std::string> cases[] = {
      {"for t in n bound threadIdx.x { Y[t] = 0 }", "at most 1024 iterations, not n"},
      {"for y in 64 bound threadIdx.y, x in 64 bound threadIdx.x { Y[y * 64 + x] = 0 }", "has 4096 threads"},
      {"for b in 2 bound blockIdx.x { Y[b] = 0  for c in 2 bound blockIdx.y { Y[c] = 1 } }",
       "make it the outermost"},
      {"for b in 2 bound blockIdx.x, c in 2 bound blockIdx.x { Y[b * 2 + c] = 0 }",
       "cannot wait for each other"},
      {"for b in 2 bound blockIdx.x, c in b bound blockIdx.y { Y[b * 2 + c] = 0 }",
       "may not depend on \"b\""},
      {"for t in 2 bound threadIdx.x, u in 2 bound threadIdx.x { Y[t * 2 + u] = 0 }",
       "may not depend on that loop"},
      {"for v in n bound vthread { Y[v] = 0 }", "its extent must be a constant"},
      {"for t in 4 bound threadIdx.x, k in t { Y[t] = 0  barrier }", "not the same for all of them"},
      {"for t in 4 bound threadIdx.x { S[t] = 0 } for t in 4 bound threadIdx.x { Y[t] = S[t] }",
       "cannot outlive"},
      {"for b in 1 bound blockIdx.x { for i in n { S[i] = 0 } Y[0] = S[0] }", "its size must be a constant"},
      {"for b in 1 bound blockIdx.x { for t in 4 bound threadIdx.x { L[t] = 0 }"
       "  for t in 4 bound threadIdx.x { Y[t] = L[3 - t] } }",
       "put it in shared memory"},
      {"for k in 4 bound blockIdx.x { block b(reduce k) { Y[0] += 1 } }", "use rfactor first"},
      {"for k in 4 bound threadIdx.x, i in 2 bound blockIdx.x { block b(i, reduce k) { Y[i] += 1 } }",
       "must lie outside loop \"k\""},
      {"for k in 4 bound threadIdx.x { block b(reduce k) { Y[0] = Y[0] * 2 + 1 } }",
       "each statement must add"},
      {"for f in 4 bound threadIdx.x { block b(i in 2 = f // 2, reduce k in 2 = f % 2) { Y[i] += 1 } }",
       "walks both spatial and reduce axes"},
  };
  for (const auto& [body, message] : cases) {
    const Function function = parse_function(
        "func f<n>(Y: f32[n]) { temp S: f32[n] in shared  temp L: f32[n] in local " + body + "}");
    EXPECT_THAT(test::error_of([&] { lower(function); }), HasSubstr(message)) << body;
  }
}

/// Sums of the positive elements of each row, by groups of threads of this size.
std::string row_sums(int members, int rows) {
  return fmt::format(R"(
    func sums(X: i32[7, 100], S: i32[7]) {{
      for b in 7 bound blockIdx.x, y in {1} bound threadIdx.y, r in 100, x in {0} bound threadIdx.x {{
        block S(i in 7 = b * {1} + y, reduce k in 100 = r * {0} + x) where b * {1} + y < 7 and r * {0} + x < 100 {{
          init S[i] = 5
          if X[i, k] > 0 {{ S[i] += X[i, k] }}
        }}
      }}
    }})",
                     members, rows);
}

TEST(GpuLowering, GroupsThatLineUpWithWarpsShuffle) {
  EXPECT_EQ(count(lowered(row_sums(8, 4)), "shuffle_xor"), 3);
  EXPECT_EQ(count(lowered(row_sums(32, 2)), "in shared"), 0);
  EXPECT_THAT(lowered(row_sums(96, 2)), HasSubstr("i32[6] in shared"));
  // A group that straddles warps, and a block whose one warp is not whole.
  EXPECT_EQ(count(lowered(row_sums(24, 4)), "shuffle_xor"), 0);
  EXPECT_EQ(count(lowered(row_sums(8, 3)), "shuffle_xor"), 0);
}

TEST(GpuLowering, TheInterpreterHoldsWarpsTogether) {
  const auto error_in = [](const std::string& body) {
    return test::error_of([&] {
      const Function function =
          parse_function("func f(A: f32[32]) { for x in 32 bound threadIdx.x { " + body + " } }");
      interpret(function, test::random_arguments(function, {}, 0));
    });
  };
  EXPECT_EQ(error_in("let a = shuffle_xor(A[x], 1)  A[x] = a"), "no error");
  EXPECT_THAT(error_in("if x < 31 { let a = shuffle_xor(A[x], 1)  A[x] = a }"),
              HasSubstr("not all 32 threads"));
  EXPECT_THAT(error_in("let a = shuffle_xor(A[0], 1)  if x == 0 { A[0] = a }"), HasSubstr("a race on A[0]"));
  EXPECT_THAT(error_in("A[x] = shuffle_xor(A[x], 1)"), HasSubstr("whole value of a let"));
}

std::string error_for_gpu(const std::string& text, const std::string& target = "cuda:sm_80") {
  return test::error_of([&] { lower(parse_function(text), find_gpu_target(target)); });
}

constexpr const char* kReversedRows = R"(
  func f<n>(A: f32[n, 128], B: f32[n, 128]) {
    temp T: f32[n, 128] in shared
    for b in 1 bound blockIdx.x, k in n {
      for x in 32 bound threadIdx.x, lane in 4 vectorized { block T(i in n = k, j in 128 = x * 4 + lane) { T[i, j] = A[i, j] } }
      for r in 4, y in 32 bound threadIdx.x { block B(i in n = k, j in 128 = r * 32 + y) { B[i, j] = T[i, 127 - j] } }
    }
  })";

TEST(GpuLowering, APipelineRunsAheadForAnyNumberOfIterations) {
  for (const int64_t stages : {2, 3, 5}) {
    Schedule schedule(parse_function(kReversedRows));
    schedule.pipeline({"k"}, stages);
    for (const int64_t rows : {0, 1, 2, 7}) {
      const std::string text = lowered(to_string(schedule.function()), {rows});
      EXPECT_THAT(text, HasSubstr(fmt::format("alloc T: f32[{}] in shared", 128 * stages)));
      EXPECT_EQ(count(text, "async T["), stages);
      EXPECT_EQ(count(text, fmt::format("wait {}", stages - 2)), stages - 1);
    }
  }
  Schedule schedule(parse_function(kReversedRows));
  EXPECT_THAT(test::error_of([&] { schedule.pipeline({"k"}, 9); }), HasSubstr("cannot have 9 stages"));
  EXPECT_THAT(test::error_of([&] { schedule.pipeline({"r"}, 2); }),
              HasSubstr("no serial loop that fills shared memory"));
}

TEST(GpuLowering, ACopyArrivesOnlyWithItsWait) {
  const auto run = [](int pending) {
    // The words are no keywords, so buffers may have them as names.
    const Function function = parse_function(fmt::format(R"(
      func f(wait: f32[32], async: f32[32]) {{
        for b in 1 bound blockIdx.x {{
          alloc T: f32[32] in shared
          for x in 32 bound threadIdx.x {{
            async T[x] = wait[x]
            wait {}
            barrier
            async[x] = T[31 - x]
          }}
        }}
      }})",
                                                         pending));
    const std::vector tensors{Tensor::from<float>({32}, std::vector<float>(32, 5)),
                              Tensor::zeros(DType::F32, {32})};
    interpret(function, tensors, {});
    return tensors[1].number_at(0);
  };
  EXPECT_EQ(run(0), 5);
  EXPECT_THAT(test::error_of([&] { run(1); }), HasSubstr("was never written"));
}

TEST(GpuLowering, TensorCoresRefuseOtherLayouts) {
  const auto product = [](const std::string& row, const std::string& dtype) {
    return fmt::format(R"(
      func product(A: {1}[16, 16], B: {1}[8, 16], C: f32[16, 8]) {{
        for x in 32 bound threadIdx.x {{
          alloc S: f32[2, 2] in local
          for i in 2, j in 2 {{ S[i, j] = 0 }}
          for k in 16 @tensor_cores="16" {{
            for i in 2, j in 2 {{ S[i, j] += f32(A[{0} * 2 + i, k]) * f32(B[x % 4 * 2 + j, k]) }}
          }}
          for i in 2, j in 2 {{ C[x // 4 * 2 + i, x % 4 * 2 + j] = S[i, j] }}
        }}
      }})",
                       row, dtype);
  };
  EXPECT_EQ(count(lowered(product("x // 4", "f16")), "mma("), 1);
  EXPECT_THAT(error_for_gpu(product("x % 8", "f16")),
              HasSubstr("may not depend on the column or on lane % 4"));
  EXPECT_THAT(error_for_gpu(product("x // 4", "bf16"), "cuda:sm_75"), HasSubstr("sm_75 has no tensor core"));
}

TEST(GpuLowering, ChecksTheLimitsOfTheTarget) {
  EXPECT_THAT(error_for_gpu("func f(A: f32[70000]) { for i in 70000 bound blockIdx.y { A[i] = 0 } }"),
              HasSubstr("loop \"i\" has 70000 iterations, but blockIdx.y may have only 65535"));
  EXPECT_THAT(error_for_gpu("func f(A: f32[65]) { for i in 65 bound threadIdx.z { A[i] = 0 } }"),
              HasSubstr("threadIdx.z may have only 64"));
  EXPECT_THAT(error_for_gpu(R"(
    func f(A: f32[26000]) {
      temp T: f32[26000] in shared
      for b in 1 bound blockIdx.x {
        for i in 26000 { T[i] = A[i] }
        for i in 26000 { A[i] = T[25999 - i] }
      }
    })"),
              HasSubstr("shared memory takes 104000 bytes (\"T\" 104000), but may take only 101376"));
  EXPECT_THAT(error_for_gpu("func f(A: f32[2, 4]) { for t in 2, i in 4 bound blockIdx.x { A[t, i] = 0 } }"),
              HasSubstr("only bound loops may lie around it"));
  EXPECT_THAT(test::error_of([] { find_gpu_target("cuda:sm_70"); }), HasSubstr("cuda:sm_75, cuda:sm_80"));
}

TEST(GpuLowering, AnyProgramBecomesKernels) {
  const Function function = parse_function(R"(
    func f<m, n>(A: f32[m, n], B: f32[m, n], C: f32[m, n], total: f32[]) {
      temp T: f32[m, n]
      temp U: f32[n]
      total[] = 0
      for i in m, j in n { total[] += A[i, j] }
      for i in m bound blockIdx.x {
        for j in n { T[i, j] = A[i, j] }
        for j in n { B[i, j] = T[i, n - 1 - j] }
      }
      for i in m {
        for j in n { U[j] = B[i, j] }
        for j in n { C[i, j] = U[n - 1 - j] }
      }
      for i in m, j in n { C[i, j] += total[] }
    })");
  const Target target = find_gpu_target("cuda:sm_80");
  const Function result = lower(plan::schedule_by_rule(function, target).function(), target);
  for (const Stmt& kernel : statements_of(result.body)) EXPECT_EQ(kernel.as<For>()->thread, "blockIdx.x");
  EXPECT_EQ(count(to_string(result), "bound threadIdx.x"), 1);
  // All that a thread keeps is the two numbers that compensate the sum.
  EXPECT_EQ(count(to_string(result), "alloc"), 2);
  EXPECT_EQ(count(to_string(result), ": f32[1] in local"), 2);
  for (const std::vector<int64_t>& sizes : {std::vector<int64_t>{3, 90}, {0, 4}, {2, 0}})
    EXPECT_TRUE(test::computes_same(result, function, sizes));
}

}  // namespace
}  // namespace ingot::tir
