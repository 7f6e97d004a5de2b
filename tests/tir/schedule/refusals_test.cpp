#include <gmock/gmock.h>

#include "tests/support/tensors.h"
#include "tests/tir/schedule/checks.h"
#include "tir/lower/lower.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

struct Refused {
  std::string program;
  /// Accepted.
  std::string before;
  std::string step;
  std::string reason;
};

const Refused kRefused[] = {
    {"matmul", "", "split(q, 2)", "there is no loop called q"},
    {"matmul", "", "split(i, 0)", "not known to be a positive size"},
    {"matmul", "", "split(j, i + 1)", "not known to be a positive size"},
    {"matmul", "", "split(i, 9223372036854775807)", "not known to be a positive size"},
    {"matmul", "parallel(i)", "split(i, 2)", "already parallel"},
    {"matmul", "parallel(i)", "unroll(i)", "already parallel"},
    {"matmul", "", "fuse(i, k)", "holds something other than just the loop k"},
    {"matmul", "", "fuse(j, k)", "C reduces along the loop k but not along the loop j"},
    {"matmul", "", "reorder(i, i)", "named twice"},
    {"blur", "", "reorder(i, rows_j)", "is not around"},
    {"blur", "compute_at(twice, rows_i)", "reorder(rows_j, rows_i)", "holds something other than"},
    {"wavefront", "", "reorder(j, i)", "may change the order in which an element of a is written and read"},
    {"wavefront", "", "parallel(i)", "may write an element of a that another reads or writes"},
    {"columns", "", "parallel(i)", "may write an element of a"},
    {"scan", "", "vectorize(k)", "may write an element of out"},
    {"opaque", "", "parallel(i)", "nothing is known of what the call to mystery"},
    {"matmul", "", "parallel(k)", "k is a reduction loop of the block C"},
    {"matmul", "", "bind(k, \"blockIdx.x\")", "k is a reduction loop"},
    {"matmul", "", "bind(i, \"warp\")", "there is no GPU axis"},
    {"dense", "", "bind(m, \"threadIdx.x\")", "the extent M cannot be the size of threadIdx.x"},
    {"matmul", "reorder(k, j)", "vectorize(k)", "k is a reduction loop"},
    {"matmul", "vectorize(k)", "reorder(k, j)", "k is a reduction loop"},
    {"dense", "", "vectorize(m)", "the extent of m is M, not a constant"},
    {"dense", "", "unroll(k)", "the extent of k is K, not a constant"},
    {"sum", "split(k, 90000); split(k1, 300); unroll(k10)", "vectorize(k11)", "would be written out"},
    {"blur", "vectorize(j)", "vectorize(i)", "would hold the loop j"},
    {"blur", "vectorize(rows_j)", "compute_at(twice, rows_j)", "the whole life of twice"},
    {"matmul", "", "partition(i, 10)", "would be empty"},
    {"matmul", "", "partition(i, -1)", "not known to be a size"},
    {"matmul", "", "prefetch(i, A, [i, k])", "is not an element of A that is known here"},
    {"matmul", "", "prefetch(i, D, [i])", "there is no buffer called D"},
    {"blur", "compute_at(twice, rows_i)", "prefetch(out_i, twice, [0, 0])", "lives within one iteration"},
    {"matmul", "", "compute_at(C, i)", "writes C, which is a parameter"},
    {"blur", "", "compute_at(twice, i)", "holds nothing but the block twice"},
    {"softmax", "", "compute_at(power, out_r)", "the block total reads power outside the loop out_r"},
    {"blur", "compute_at(twice, rows_i); split(rows_j, 2)", "compute_at(rows, out_i)",
     "is not known to be a dense box"},
    {"dense", "decompose_reduction(acc, k)", "compute_at(acc, out_m)", "the block acc_init also writes acc"},
    {"overwrite", "", "compute_at(kept, out_i)", "would write x after the block kept has read it"},
    {"overwrite", "", "compute_inline(kept)", "would write x after"},
    {"running", "", "rfactor(k)", "total is not finished until the loop k ends"},
    {"ahead", "", "compute_inline(next)", "next may need elements of x that the block x has not computed"},
    {"differences", "split(i, 2)", "parallel(i0)", "may write an element of twice that another reads"},
    {"triangle", "", "compute_at(lower, out_i)", "not known to run each point of its axes once"},
    {"dense", "", "reverse_compute_at(out, k)", "acc is not finished until the loop k ends"},
    {"blur", "", "reverse_compute_at(rows, i)", "may need elements of twice"},
    {"blur", "", "reverse_compute_at(out, i)", "nothing in the loop i writes what out reads"},
    {"dense", "split(n, 4); reorder(n1, n0)", "reverse_compute_at(out, n1)", "not known to be a dense box"},
    {"dense", "", "compute_inline(acc)", "acc is not one plain store"},
    {"dense", "", "reverse_compute_inline(out)", "acc is not one plain store"},
    {"blur", "", "reverse_compute_inline(rows)", "does not read each element of twice exactly once"},
    {"softmax", "", "reverse_compute_inline(total)", "total is not one store"},
    {"matmul", "", "cache_read(C, C, \"local\")", "has no input called C"},
    {"matmul", "", "cache_write(C, \"\")", "a scope needs a name"},
    {"wavefront", "", "cache_write(a, \"local\")", "reads earlier values of its own result"},
    {"matmul", "", "set_scope(C, \"local\")", "writes 0 temporaries"},
    {"dense", "", "pad_axis(acc, 2, 4)", "axis number 2"},
    {"dense", "split(m, 2)", "pad_axis(acc, 0, 4)", "no longer has a plain loop"},
    {"blur", "", "storage_align(twice, 1, 8, 1)", "no stride to pad in dimension 1"},
    {"blur", "", "storage_align(twice, 0, 8, 8)", "no stride leaves 8"},
    {"blur", "", "transform_layout(twice, [p, q], [p + q])", "may get the same position"},
    {"blur", "", "transform_layout(twice, [p, q], [p - 1, q])", "not known to be an index from zero"},
    {"blur", "", "transform_layout(x, [p, q], [q, p])", "there is no temporary called x"},
    {"matmul", "reorder(k, j)", "decompose_reduction(C, j)",
     "would run again in every iteration of the loop k"},
    {"matmul", "decompose_reduction(C, k)", "decompose_reduction(C, k)", "C has no initialiser"},
    {"dense", "compute_at(acc, out_m)", "decompose_reduction(acc, out_m)", "the block out uses acc inside"},
    {"matmul", "", "rfactor(i)", "0 blocks reduce along the loop i"},
    {"matmul", "blockize(k)", "cache_write(C, \"local\")", "lies inside another block"},
    {"dense", "", "sample_tiles(m, 2, 8)", "has no factors to choose from"},
    {"matmul", "", "sample_tiles(k, 2, 4) chose [2, 6]", "the decision is not 2 factors of 12"},
    {"matmul", "", "sample_choice([2, 4]) chose [3]", "not one of the candidates"},
    {"matmul", "", "a, j = split(i, 2)", "the name j is taken"},
    {"matmul", "", "a = split(i, 2)", "1 names are given to 2 results"},
    // Mistakes in the text itself.
    {"matmul", "", "split(i, 2)\n  spilt(j, 2)", "<schedule>:2:3: there is no primitive spilt"},
    {"matmul", "", "split(i)", "<schedule>:1:8: expected an expression as argument 2 of split"},
    {"matmul", "", "parallel(i, j)", "<schedule>:1:11: parallel takes no more arguments"},
    {"matmul", "", "split(i, 2", "<schedule>:1:11: expected `)`"},
    {"matmul", "", "split(i, 2 3)", "<schedule>:1:12: expected `)`"},
    {"matmul", "", "split(i, 2, cut)", "<schedule>:1:13: expected `guard` or `peel`"},
    {"matmul", "", "unroll(i) unroll(j)", "<schedule>:1:11: expected the end of the line"},
    {"dense", "", "pad_axis(acc, 0, M)", "<schedule>:1:18: this must be a whole number"},
    {"matmul", "", "tensorize(i, gemm)", "<schedule>:1:14: no intrinsic gemm is declared"},
};

TEST(Refusal, GivesTheReasonAndChangesNothing) {
  for (const Refused& test : kRefused) {
    SCOPED_TRACE(test.step);
    tir::Schedule schedule = scheduled(test.program, test.before);
    const tir::Schedule before = schedule;
    EXPECT_THAT(error_of([&] { apply_script(schedule, test.step); }), HasSubstr(test.reason));
    EXPECT_EQ(schedule.function().body.get(), before.function().body.get());
    EXPECT_EQ(schedule.trace(), before.trace());
  }
}

TEST(Refusal, MarksTheCulpritAndOffersAWayOut) {
  tir::Schedule schedule(program("matmul"));
  EXPECT_EQ(error_of([&] { schedule.parallel({"k"}); }),
            R"(parallel(k): k is a reduction loop of the block C: its iterations update the same elements of C

func matmul(A: f32[10, 12], B: f32[12, 14], C: f32[10, 14]) {
  for i in 10, j in 14, k in 12 {
                        ^^^^^^^
    block C(i, j, reduce k) {
      init C[i, j] = 0.0
      C[i, j] += A[i, k] * B[k, j]
    }
  }
}

hint: rfactor(k) gives each iteration a partial result of its own)");
  EXPECT_TRUE(schedule.trace().empty());
}

TEST(Refusal, ThreadsDoNotReduceIntoWhatAnotherBlockUpdates) {
  const tir::Schedule schedule =
      scheduled("matmul", "split(k, 4); partition(k1, 3); bind(k1, \"threadIdx.x\")");
  EXPECT_THAT(error_of([&] { lower(schedule.function()); }),
              HasSubstr("something else in its reduction loops uses \"C\""));
}

TEST(Queries, FollowTheFlowOfData) {
  const tir::Schedule schedule(program("softmax"));
  using Names = std::vector<std::string>;
  EXPECT_EQ(names_of(schedule.blocks()), (Names{"top", "power", "total", "out"}));
  EXPECT_EQ(names_of(schedule.loops({"total"})), (Names{"total_r", "total_k"}));
  EXPECT_EQ(names_of(schedule.producers({"out"})), (Names{"power", "total"}));
  EXPECT_EQ(names_of(schedule.consumers({"power"})), (Names{"total", "out"}));
  EXPECT_THAT(error_of([&] { schedule.loops({"mean"}); }),
              HasSubstr("the blocks are top, power, total, out"));
}

TEST(Sampling, ReplaysWithOtherDecisions) {
  tir::Schedule schedule(program("matmul"));
  schedule.split({"k"}, schedule.sample_tiles({"k"}, 2, 6)[1]);
  tir::Trace trace = schedule.trace();
  trace[0].decision.clear();
  std::set<int64_t> extents;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    tir::Schedule other(program("matmul"), seed);
    replay(other, trace);
    extents.insert(other.get(tir::LoopRef{"k1"}).extent.integer());
  }
  EXPECT_EQ(extents, (std::set<int64_t>{1, 2, 3, 4, 6}));
}

}  // namespace
}  // namespace ingot::test
