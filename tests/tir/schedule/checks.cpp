#include "tests/tir/schedule/checks.h"

#include "tests/support/tensors.h"
#include "tir/ir/verify.h"
#include "tir/lower/lower.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

constexpr std::string_view kPrograms = R"(
func matmul(A: f32[10, 12], B: f32[12, 14], C: f32[10, 14]) {
  block C(i in 10, j in 14, reduce k in 12) { init C[i, j] = 0.0
    C[i, j] += A[i, k] * B[k, j] }
}
func dense<M, K>(A: f32[M, K], W: f32[2, K, 16], bias: f32[24], out: f32[M, 24]) {
  temp acc: f32[M, 24]
  block acc(m in M, n in 24, reduce k in K) { init acc[m, n] = 0.0
    acc[m, n] += A[m, k] * W[n // 16, k, n % 16] }
  block out(m in M, n in 24) { out[m, n] = max(acc[m, n] + bias[n], 0.0) }
}
func batched<B, M, N>(A: f32[B, M, 5], W: f32[B, 5, N], out: f32[B, M, N]) {
  temp acc: f32[B, M, N]
  block acc(b in B, m in M, n in N, reduce k in 5) { init acc[b, m, n] = 0.0
    acc[b, m, n] += A[b, m, k] * W[b, k, n] }
  block out(b in B, m in M, n in N) { out[b, m, n] = acc[b, m, n] * 2.0 }
}
func conv<N>(x: f32[N, 5, 5, 2], w: f32[1, 3, 2, 8], out: f32[N, 5, 5, 8]) {
  temp padded: f32[N, 5, 7, 2]
  temp acc: f32[N * 25, 8]
  block padded(b in N, y in 5, z in 7, c in 2) {
    padded[b, y, z, c] = if_else(1 <= z and z < 6, x[b, y, z - 1, c], 0.0) }
  block acc(m in N * 25, n in 8, reduce kh in 1, reduce kw in 3, reduce ic in 2) { init acc[m, n] = 0.0
    acc[m, n] += padded[m // 25, m // 5 % 5 + kh, m % 5 + kw, ic] * w[kh, kw, ic, n] }
  block out(m in N * 25, n in 8) { out[m // 25, m // 5 % 5, m % 5, n] = acc[m, n] }
}
func pool<N>(x: f32[N, 7, 6], out: f32[N, 7, 6]) {
  block out(b in N, y in 7, c in 6, reduce r in 3) { init out[b, y, c] = -inf
    if 1 <= y + r and y + r < 8 { out[b, y, c] = max(out[b, y, c], x[b, y + r - 1, c]) } }
}
func untile(x: f32[4, 4, 4, 3], out: f32[7, 7, 3]) {
  block out(t in 4, i in 4, j in 4, c in 3) {
    if t // 2 * 4 + i < 7 and t % 2 * 4 + j < 7 { out[t // 2 * 4 + i, t % 2 * 4 + j, c] = x[t, i, j, c] } }
}
func softmax<R, K>(x: f32[R, K], out: f32[R, K]) {
  temp top: f32[R]
  temp power: f32[R, K]
  temp total: f32[R]
  block top(r in R, reduce k in K) { init top[r] = -inf
    top[r] = max(top[r], x[r, k]) }
  block power(r in R, k in K) { power[r, k] = exp(x[r, k] - top[r]) }
  block total(r in R, reduce k in K) { init total[r] = 0.0
    total[r] += power[r, k] }
  block out(r in R, k in K) { out[r, k] = power[r, k] / total[r] }
}
func sum<K>(x: f32[K], start: f32[1], out: f32[1]) {
  block out(reduce k in K) { init out[0] = start[0]
    out[0] += x[k] }
}
func blur(x: f32[12, 10], out: f32[10, 10]) {
  temp twice: f32[12, 10]
  temp rows: f32[10, 10]
  block twice(i in 12, j in 10) { twice[i, j] = x[i, j] * 2.0 }
  block rows(i in 10, j in 10) { rows[i, j] = twice[i, j] + twice[i + 1, j] + twice[i + 2, j] }
  block out(i in 10, j in 10) { out[i, j] = rows[j, i] + 1.0 }
}
func gather(x: f32[6], picks: i64[9], out: f32[9]) {
  temp table: f32[6]
  temp found: f32[9]
  block table(i in 6) { table[i] = x[i] + 1.0 }
  block found(i in 9) { found[i] = table[checked_index(picks[i] % 6, 6, 1)] }
  block out(i in 9) { out[i] = found[i] }
}
func scan<A, B>(x: f32[A, B, 6], out: f32[A, B, 6]) {
  block out(a in A, b in B) {
    out[a, b, 0] = x[a, b, 0]
    for k in 5 { out[a, b, k + 1] = out[a, b, k] + x[a, b, k + 1] }
  }
}
func wavefront(a: f32[7, 7]) {
  block a(i in 6, j in 6) { a[i + 1, j] = a[i, j + 1] * 0.5 }
}
func columns(a: f32[7, 8]) {
  for i in 6, j in 8 { a[i + 1, j] = a[i, j] * 0.5 }
}
func overwrite(x: f32[8], out: f32[8]) {
  temp kept: f32[8]
  block kept(i in 8) { kept[i] = x[i] }
  block x(i in 8) { x[i] = 0.0 }
  block out(i in 8) { out[i] = kept[i] }
}
func triangle(x: f32[6, 6], out: f32[6]) {
  temp lower: f32[6]
  for i in 6, k in 6 { block lower(i, reduce k) where k <= i { init lower[i] = 0.0
    lower[i] += x[i, k] } }
  block out(i in 6) { out[i] = lower[i] }
}
func running(x: f32[6], prefixes: f32[6], out: f32[1]) {
  temp total: f32[1]
  for k in 6 {
    block total(reduce k) { init total[0] = 0.0
      total[0] += x[k] }
    block prefixes(k) { prefixes[k] = total[0] }
  }
  block out(i in 1) { out[i] = total[i] }
}
func ahead(x: f32[7], out: f32[6]) {
  temp next: f32[6]
  for i in 6 {
    block x(i) { x[i] = 0.0 }
    block next(i) { next[i] = x[i + 1] }
  }
  block out(j in 6) { out[j] = next[j] }
}
func differences(x: f32[6], out: f32[6]) {
  temp twice: f32[6]
  for i in 6 {
    block twice(i) { twice[i] = x[i] * 2.0 }
    block out(i) { out[i] = twice[i] - twice[max(i - 1, 0)] }
  }
}
func opaque(x: f32[4, 4]) {
  for i in 4 { call mystery(&x[i, 0]) }
}
)";

}  // namespace

tir::Function program(const std::string& name) {
  static const std::vector<tir::Function> kAll = tir::parse_functions(kPrograms);
  for (const tir::Function& function : kAll) {
    if (function.name == name) return function;
  }
  throw Error("no test program is called {}", name);
}

tir::Schedule scheduled(const std::string& name, std::string_view script) {
  tir::Schedule schedule(program(name));
  apply_script(schedule, script);
  return schedule;
}

void expect_faithful(const tir::Schedule& schedule, const tir::Function& original) {
  const tir::Function& result = schedule.function();
  SCOPED_TRACE(to_string(result));
  verify(result);
  const tir::Function lowered = lower(result);
  for (std::vector<int64_t> sizes : {std::vector<int64_t>{7, 19, 5}, {1, 1, 1}, {2, 8, 16}, {3, 0, 2}}) {
    sizes.resize(original.sizes.size());
    EXPECT_TRUE(computes_same(result, original, sizes));
    EXPECT_TRUE(computes_same(lowered, original, sizes));
    if (sizes.empty()) break;
  }
  expect_round_trips(schedule, original);
}

void expect_round_trips(const tir::Schedule& schedule, const tir::Function& original) {
  const std::string text = to_string(schedule.function());
  EXPECT_EQ(to_string(tir::parse_function(text)), text);

  const tir::Trace trace = tir::parse_trace(to_string(schedule.trace()));
  EXPECT_EQ(trace, schedule.trace());
  tir::Schedule again(tir::parse_function(to_string(original)));
  replay(again, trace);
  EXPECT_EQ(to_string(again.function()), text);
}

}  // namespace ingot::test
