#include <gmock/gmock.h>

#include "tests/tir/schedule/checks.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Accepted {
  std::string name;
  std::string program;
  std::string script;
  /// Parts of the scheduled program's text. One that starts with ! must be absent.
  std::vector<std::string> parts;
};

const std::string kTile = R"(
  pad_axis(acc, 0, 3); pad_axis(acc, 1, 16); set_scope(acc, "local")
  row, column = loops(out)
  m0, m1 = split(row, 3); n0, n1 = split(column, 16); n2, n3 = split(n1, 8)
  reorder(n0, m0, n2, m1, n3)
)";
const std::string kRegisters = R"(
  compute_at(acc, n2); reorder(k, m, n); decompose_reduction(acc, k)
  unroll(m); vectorize(n); unroll(m_init); vectorize(n_init); unroll(m1); vectorize(n3)
  prefetch(k, W, [n0, k + 4, 0])
)";

const Accepted kAccepted[] = {
    {"SplitEvenly", "matmul", "split(i, 5)", {"for i0 in 2, i1 in 5", "!where"}},
    {"SplitWithGuard", "matmul", "split(i, 4); split(i1, 3); split(k, 5)", {"where"}},
    {"SplitWithPeel", "sum", "split(k, 4, peel)", {"@peel"}},
    {"SplitBySize", "softmax", "split(out_k, (K + 3) // 4); parallel(out_k0)"},
    {"SplitPlainLoops", "columns", "split(j, 3); reorder(j0, i); parallel(j0); vectorize(j1)"},
    {"FuseThenSplit", "matmul", "f = fuse(i, j); split(f, 8); parallel(f0); vectorize(k)"},
    {"FuseWhatWasSplit", "matmul", "split(j, 7); fuse(j0, j1)", {"!//", "!%"}},
    {"FuseTwice", "batched", "f = fuse(m, n); g = fuse(b, f); split(g, 4); h = fuse(g0, g1); parallel(h)"},
    {"ReorderReduction", "matmul", "split(k, 5); reorder(k1, j, k0, i); parallel(j)"},
    {"Partition", "matmul", "split(j, 4); partition(j0, 3); vectorize(k)", {"block C_tail"}},
    {"PartitionReduction", "sum", "split(k, 4); partition(k0, K // 4); vectorize(k1)"},
    {"PartitionAroundTemporary",
     "blur",
     "compute_at(rows, out_i); partition(out_i, 4); parallel(out_i_tail)",
     {"temp rows_tail"}},
    {"RegisterTile",
     "dense",
     kTile + kRegisters + "parallel(n0)",
     {"for m in 3 unrolled", "for n in 8 vectorized", "A[min(", "W[n // 16, k, n % 16]", "reduce k) {"}},
    {"RegisterTileFusedLast", "dense", kTile + kRegisters + "f = fuse(n0, m0); split(f, 3); parallel(f0)"},
    {"RegisterTileFusedFirst",
     "dense",
     kTile + "f = fuse(n0, m0, n2); parallel(f); compute_at(acc, f)",
     {"reduce k) {"}},
    {"RegisterTileWithGrain",
     "dense",
     kTile + "f = fuse(n0, m0, n2); split(f, 5); compute_at(acc, f1); parallel(f0)",
     {"m in 3, n in 8"}},
    {"OuterReductionLoop", "dense",
     kTile + R"(compute_at(acc, n0); split(k, 8); a0, a1 = split(m, 3); split(n, 8)
       reorder(k0, a0, n0_2, k1, a1, n1); decompose_reduction(acc, k0); unroll(a1); vectorize(n1); parallel(n0))"},
    {"BatchOfSymbolicTiles",
     "batched",
     R"(pad_axis(acc, 1, 3); pad_axis(acc, 2, 4)
       p, q, r = loops(out); split(q, 3); split(r, 4); reorder(r0, q0, q1); f = fuse(p, r0, q0)
       compute_at(acc, f); reorder(k, m, n); decompose_reduction(acc, k); vectorize(n); split(f, 2); parallel(f0))",
     {"m in 3", "n in 4 vectorized"}},
    {"ScatteringConvolution",
     "conv",
     R"(pad_axis(acc, 0, 4); p, q = loops(out); split(p, 4); compute_at(acc, p0)
       reorder(kh, kw, ic, m, n); decompose_reduction(acc, kh); vectorize(n); vectorize(q); compute_at(padded, p0); parallel(p0))",
     {"for m_init in 4, n_init in 8"}},
    {"PoolInRegisters",
     "pool",
     R"(cache_write(out, "local"); p, q, s = loops(out_local); split(q, 2); split(s, 4)
       reorder(s0, q1); compute_at(out, s0); reorder(r, b, y, c); decompose_reduction(out, r); unroll(r); vectorize(c)
       vectorize(s1); f = fuse(p, q0); parallel(f))",
     {"for b_init in 1, y_init in 2, c_init in 4"}},
    {"PoolInPlace", "pool",
     R"(split(y, 2); reorder(r, y1, c); decompose_reduction(out, r); f = fuse(b, y0); split(f, 6)
       parallel(f0); vectorize(c))"},
    {"CroppedScatter", "untile",
     "cache_write(out, \"local\"); f = fuse(t, i); parallel(f); parallel(out_local_t); vectorize(c)"},
    {"RowsWithSeveralConsumers", "softmax",
     R"(compute_at(total, out_r); compute_at(power, out_r); compute_at(top, out_r)
       sum = loops(total); s0, s1 = split(sum, 8, peel); rfactor(s1); set_scope(total_partial, "local"); split(s1, 4)
       vectorize(s11); decompose_reduction(total_partial, s0); last = loops(total); vectorize(last); parallel(out_r))"},
    {"ParallelSum", "sum", "split(k, 4); reorder(k1, k0); rfactor(k1); parallel(k1)"},
    {"FactorOuterLoop", "matmul", "split(k, 5); rfactor(k0); reverse_compute_at(C, j)"},
    {"FactorOnlyLoop", "pool", "rfactor(r); decompose_reduction(out_partial, r)"},
    {"Halo",
     "blur",
     "split(rows_i, 4); compute_at(twice, rows_i0); parallel(rows_i0)",
     {"for i in 6, j in 10"}},
    {"UnevenInnerSplit",
     "blur",
     "split(rows_i, 5); split(rows_i1, 4); compute_at(twice, rows_i0)",
     {"for i in 7, j in 10"}},
    {"MoveTwice", "blur", "compute_at(twice, rows_j); compute_at(twice, rows_i)", {"for i in 3, j in 10"}},
    {"UnknownRegion", "gather", "pad_axis(found, 0, 4); compute_at(table, found_i)", {"for i in 6"}},
    {"ConsumerUnderProducer", "dense",
     "split(m, 4); split(n, 8); reorder(n0, m1); reverse_compute_at(out, n0); parallel(m0)"},
    {"ConsumerUnderFusedLoop", "batched", "f = fuse(m, n); reverse_compute_at(out, b); parallel(b)"},
    {"TransposedConsumer", "blur", "reverse_compute_at(out, rows_i); parallel(rows_i)"},
    {"Inline", "blur", "compute_inline(twice); compute_inline(rows)", {"!temp"}},
    {"ReverseInline", "blur", "reverse_compute_inline(out)", {"!temp rows", "out[j, i] ="}},
    {"CacheRead",
     "matmul",
     "split(k, 4); tile = cache_read(C, B, \"mine\"); compute_at(tile, k0)",
     {"temp tile: f32[12, 14] in mine"}},
    {"CacheReadInSharedLoop", "blur", "compute_at(twice, rows_i); cache_read(rows, twice, \"local\")"},
    {"CacheWriteInSharedLoop", "dense",
     "compute_at(acc, out_m); cache_write(acc, \"local\"); parallel(out_m)"},
    {"AlignRows", "blur", "compute_at(twice, rows_i); storage_align(twice, 0, 8, 1)", {"align(0, 8, 1)"}},
    {"PackPanels",
     "matmul",
     "cache_read(C, B, \"global\"); transform_layout(B_global, [p, q], [q // 4, p, q % 4])",
     {"B_global: f32[4, 12, 4]"}},
    {"ProcedureRows", "scan", "f = fuse(a, b); split(f, 4); parallel(f0)"},
    {"Blockize",
     "matmul",
     "split(i, 4); split(k, 5); reorder(k0, i1, j); blockize(i1); parallel(i0); reorder(k0, i0); unroll(k1)",
     {"block C_tile(i0, reduce k0)"}},
    {"BlockizeSeveralBlocks", "blur",
     "split(rows_i, 5); compute_at(twice, rows_i1); blockize(rows_i1); parallel(rows_i0)"},
    {"Annotations",
     "matmul",
     "annotate(i, \"note\", \"a \\\"b\\\"\"); annotate_block(C, hint, \"x\")",
     {"@note", "@hint"}},
    {"Samples",
     "matmul",
     R"(a, b, c = sample_tiles(k, 3, 2) chose [2, 3, 2]; split(k, b * c); split(k1, c)
       d = sample_choice([2, 4]); split(j, d))",
     {"k0 in 2, k10 in 3, k11 in 2"}},
};

class AcceptedSchedule : public testing::TestWithParam<Accepted> {};

TEST_P(AcceptedSchedule, KeepsTheResult) {
  const tir::Schedule schedule = scheduled(GetParam().program, GetParam().script);
  const std::string text = to_string(schedule.function());
  for (const std::string& part : GetParam().parts) {
    if (part.starts_with('!')) {
      EXPECT_THAT(text, Not(HasSubstr(part.substr(1))));
    } else {
      EXPECT_THAT(text, HasSubstr(part));
    }
  }
  expect_faithful(schedule, program(GetParam().program));
}

void PrintTo(const Accepted& test, std::ostream* stream) { *stream << test.name; }

INSTANTIATE_TEST_SUITE_P(, AcceptedSchedule, testing::ValuesIn(kAccepted), testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::test
