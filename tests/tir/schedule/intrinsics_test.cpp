#include <gmock/gmock.h>

#include "tests/support/tensors.h"
#include "tests/tir/schedule/checks.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

using namespace tir;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kProduct = R"(
  func product<rows, columns, depth>(a: f32[rows, depth], b: f32[depth, columns], c: f32[rows, columns]) {
    block product(x in rows, y in columns, reduce z in depth) { init c[x, y] = 0
      c[x, y] += a[x, z] * b[z, y] }
  })";

/// A register tile in TIR, with a temporary of its own.
Intrinsic outer_products() {
  return {"outer_products", parse_function(kProduct), parse_function(R"(
    func add<rows, columns, depth>(a: f32[rows, depth], b: f32[depth, columns], c: f32[rows, columns]) {
      temp line: f32[columns] in local
      for z in depth {
        for y in columns vectorized { line[y] = b[z, y] }
        for x in rows, y in columns { c[x, y] += a[x, z] * line[y] }
      }
    })"),
          parse_function(R"(
    func clear<rows, columns>(c: f32[rows, columns]) { for y in columns, x in rows { c[x, y] = 0 } })")};
}

Schedule tensorized(std::string_view script) {
  Schedule schedule(program("matmul"));
  apply_script(schedule, "split(i, 4); split(k, 5)");
  apply_script(schedule, script, "<schedule>", {outer_products()});
  return schedule;
}

TEST(Tensorize, ServesEdgeTilesWhereverTheInitialiserIs) {
  for (const char* script : {
           "split(j, 7); reorder(i0, j0, k0, i1, j1, k1); tensorize(i1, outer_products); parallel(i0)",
           "fuse(k0, k1); tensorize(i1, outer_products); parallel(i0)",
           "reorder(k0, i0, i1, j); decompose_reduction(C, k0); tensorize(i1, outer_products); "
           "tensorize(i1_init, outer_products)",
           "reorder(k0, i1, j); tile = cache_read(C, B, local); tensorize(i1, outer_products); "
           "compute_at(tile, k0)",
       }) {
    SCOPED_TRACE(script);
    const Schedule schedule = tensorized(script);
    EXPECT_THAT(to_string(schedule.function()), HasSubstr("alloc line"));
    EXPECT_THAT(to_string(schedule.function()), Not(HasSubstr("block C(")));
    expect_faithful(schedule, program("matmul"));
  }
}

TEST(Tensorize, SaysWhyANestDoesNotFit) {
  const std::pair<const char*, const char*> cases[] = {
      {"tensorize(i1, outer_products)", "the number of loops"},
      {"reorder(k0, i1, k1, j); tensorize(i1, outer_products)", "the kind of loop 2"},
      {"split(j, 4); reorder(i0, j0, k0, i1, j1); tensorize(i1, outer_products)", "not a constant"},
      {"prefetch(j, A, [0, 0]); tensorize(i1, outer_products)", "not a perfect nest"},
  };
  for (const auto& test : cases)
    EXPECT_THAT(error_of([&] { tensorized(test.first); }), HasSubstr(test.second));
}

TEST(Intrinsic, MustFitTogether) {
  const std::pair<const char*, const char*> cases[] = {
      {"func add(d: f32[4]) { d[0] = 0 }", "the description has no d of the type and rank"},
      {"func add<width>(c: f32[width, 4]) { c[0, 0] = 0 }",
       "width is neither a size of the description nor a stride"},
      {"func add(c: f32[4, 4]) { call add(&c[0, 0]) }", "must declare sizes for the strides"},
      {"func add() { call one(); call two() }", "add must be one call, or have none"},
      {"func add<rows>(c: f32[4, 4] strides [rows, 1]) { call add(rows) }", "needs a name of its own"},
  };
  for (const auto& [update, message] : cases) {
    const std::string text = fmt::format("intrinsic gemm {{ computes {} update {} }}", kProduct, update);
    EXPECT_THAT(error_of([&] { parse_trace(text); }),
                AllOf(HasSubstr("<schedule>:1:11: intrinsic gemm: "), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace ingot::test
