#include <gmock/gmock.h>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/passes/passes.h"
#include "tests/graph/support.h"
#include "tests/support/tensors.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

using testing::HasSubstr;
using tir::Op;

constexpr int64_t kHuge = int64_t{1} << 32;

TEST(Builder, SaysWhatIsWrong) {
  const std::pair<std::function<void(Sketch&)>, const char*> cases[] = {
      {[](Sketch& s) { s.parameter(s.input({1})->name, {}); }, "there are two inputs named \"x0\""},
      {[](Sketch& s) { s.input({s.size("n") + 1}); }, "each extent must be a size or a constant"},
      {[](Sketch& s) { s.input({-1}); }, "each extent must be a size or a constant"},
      {[](Sketch& s) { s.op(Op::Add, {s.input({2, 3}), s.input({2})}); },
       "one has extent 3 where another has 2"},
      {[](Sketch& s) { s.op(Op::Add, {s.input({2}), s.input({2}, DType::I32)}); }, "they are f32 and i32"},
      {[](Sketch& s) { s.op(Op::Exp, {s.input({2}, DType::I32)}); }, "exp does not take i32"},
      {[](Sketch& s) { broadcast_to(s, s.input({2, 3}), {3}); }, "too many dimensions"},
      {[](Sketch& s) { matmul(s, s.input({2, 3}), s.input({4, 5})); },
       "has 3 columns, but the right one has 4 rows"},
      {[](Sketch& s) { matmul(s, s.input({}), s.input({4})); }, "cannot be multiplied as matrices"},
      {[](Sketch& s) { reshape(s, s.input({2, 3}), {7}); },
       "a tensor of 6 elements cannot take a shape of 7"},
      {[](Sketch& s) { reshape(s, s.weight({2, 3}), {-2, -3}); }, "the new shape has an extent of -2"},
      {[](Sketch& s) { transpose(s, s.input({2, 3}), {0, 0}); }, "[0, 0] is no permutation"},
      {[](Sketch& s) { slice(s, s.input({2}), 1, {0, 1}); }, "axis 1 is out of range"},
      {[](Sketch& s) { concat(s, {}, 0); }, "nothing to join"},
      {[](Sketch& s) { concat(s, {s.input({2, 3}), s.input({2, 4})}, 0); }, "differ on axis 1"},
      {[](Sketch& s) { concat(s, {s.input({2, 3}), s.input({2})}, 0); }, "cannot be joined"},
      {[](Sketch& s) { pad(s, s.input({2}), {-2}, {-1}, PadMode::Constant, {}); }, "leave an extent of -1"},
      {[](Sketch& s) { pad(s, s.input({0}), {1}, {1}, PadMode::Edge, {}); }, "nothing to pad with"},
      {[](Sketch& s) { gather(s, s.input({2}), s.input({2}), 0); }, "not integers"},
      {[](Sketch& s) { reduce(s, s.input({2}), Reduce::Kind::Sum, {1}, true); }, "axis 1 is out of range"},
      {[](Sketch& s) { softmax(s, s.input({2}, DType::I32), 0); }, "must be rows of floats"},
      {[](Sketch& s) { conv(s, s.input({1, 3, 5}), s.weight({2, 4, 1}), {{1}}); },
       "the weight has 4 input channels, but the input has 3"},
      {[](Sketch& s) { conv(s, s.input({1, 4, 5}), s.weight({3, 2, 1}), {{1}}, 2); },
       "do not divide into 2 groups"},
      {[](Sketch& s) { conv(s, s.input({1, 1, 5}), s.weight({1, 1, 1}), {{1, 0}}); }, "must be positive"},
      {[](Sketch& s) { conv(s, s.input({1, 1, 5}), s.input({1, 1, 1}, DType::F16), {{1}}); },
       "the weight is f16, but the input is f32"},
      {[](Sketch& s) { pool(s, s.input({1, 1, 2}), Pool::Kind::Max, {{5}}); }, "the window spans 5 cells"},
      {[](Sketch& s) { s.elements(s.input({2})); }, "a fixed number of integers is needed"},
      {[](Sketch& s) { s.elements(s.input({1025}, DType::I64)); }, "at most 1024 elements"},
      {[](Sketch& s) { s.input({kHuge, 0, s.size("n"), kHuge}); }, "the limit is 2^48 elements"},
      {[](Sketch& s) { s.op(Op::Add, {s.input({kHuge, 1}), s.input({kHuge})}); },
       "the limit is 2^48 elements"},
      // In an int64, each of these would wrap to a plausible extent.
      {[](Sketch& s) { reshape(s, s.input({4}), {(int64_t{1} << 62) + 1, 4}); },
       "the limit is 2^48 elements"},
      {[](Sketch& s) { pad(s, s.input({4}), {INT64_MAX}, {INT64_MAX}, PadMode::Constant, {}); },
       "a pad of 9223"},
      {[](Sketch& s) { pool(s, s.input({1, 1, 2}), Pool::Kind::Max, {{kHuge + 1, 1, kHuge}}); },
       "a window may span or step at most 2^48 cells"},
      {[](Sketch& s) { cast(s, s.input({2}), DType::I4); }, "f32 cannot be cast to i4"},
  };
  for (const auto& [mistake, message] : cases) {
    Sketch sketch;
    EXPECT_THAT(test::error_of([&, &mistake = mistake] { mistake(sketch); }), HasSubstr(message));
  }
}

Value integers(const std::vector<int64_t>& values) {
  return constant(Tensor::from({std::ssize(values)}, values));
}

TEST(Builder, ShapeArithmeticLeavesNoKernels) {
  Sketch s;
  const Value x = s.input({s.size("batch"), s.size("length"), 12});
  const Value shape = s.from_elements(DType::I64, {3}, x.shape());
  const Value rows = reduce(s, gather(s, shape, integers({0, -2}), 0), Reduce::Kind::Product, {0}, true);
  const Value third =
      s.op(Op::Div, {cast(s, cast(s, slice(s, shape, 0, {2, 1}), DType::I32), DType::I64), integers({3})});
  const Value y = reshape(s, x, s.elements(concat(s, {rows, integers({3}), third}, 0)));
  EXPECT_EQ(to_string(eliminate_dead_code(s.returning({y}))),
            "graph main(%x0: f32[batch, length, 12]) {\n"
            "  %1: f32[batch * length, 3, 4] = reshape(%x0)  # a\n"
            "  return \"y1\" = %1\n"
            "}\n");
}

TEST(Builder, ShapesBecomeDataWhenSomethingReadsThem) {
  Sketch s;
  const Value shape = s.from_elements(DType::I64, {2}, s.input({s.size("n"), 4}).shape());
  const Function function = s.returning({cast(s, s.op(Op::Mul, {shape, integers({5, -1})}), DType::F32)});
  EXPECT_TRUE(test::is_close(interpret(function)[0], Tensor::from<float>({2}, {15, -4})));
}

TEST(Builder, ExtentsFromDataAreBoundAtRunTime) {
  Sketch s;
  const Value x = s.input({6});
  EXPECT_EQ(outline(s.returning({reshape(s, x, s.elements(s.input({2}, DType::I64), true))})),
            "bind_sizes: require: reshape:");
}

TEST(Builder, FoldsSmallConstantsAtOnce) {
  Sketch s;
  const Value remainder = s.op(Op::FloorMod, {integers({-5, 5}), integers({3})});
  EXPECT_TRUE(test::is_close(remainder->data.value(), Tensor::from<int64_t>({2}, {1, 2})));
  EXPECT_EQ(outline(s.returning({remainder})), "");
}

TEST(Builder, BroadcastsSymbolicExtents) {
  const Expr n = tir::Var::size("n");
  const Expr m = tir::Var::size("m");
  const std::tuple<Expr, Expr, const char*, bool> cases[] = {{n, n, "n", false},
                                                             {n, 1, "n", false},
                                                             {n, 5, "5", true},
                                                             {n + 2, m, "n + 2", true},
                                                             {tir::minimum(n, 512), n, "n", true}};
  for (const auto& [left, right, extent, is_checked] : cases) {
    Sketch s;
    EXPECT_EQ(tir::to_string(broadcast_shapes(s, {{left}, {right}})[0]), extent);
    EXPECT_EQ(outline(s.finish()), is_checked ? "require:" : "") << extent;
  }
}

TEST(Builder, MultipliesVectorsAsNumPyDoes) {
  const std::tuple<Shape, Shape, const char*> cases[] = {{{3}, {3}, "f32[]"},
                                                         {{2, 3}, {3}, "f32[2]"},
                                                         {{3}, {5, 3, 4}, "f32[5, 4]"},
                                                         {{5, 1, 2, 3}, {6, 3, 4}, "f32[5, 6, 2, 4]"}};
  for (const auto& [left, right, type] : cases) {
    Sketch s;
    EXPECT_EQ(to_string(matmul(s, s.input(left), s.input(right)).type()), type);
  }
}

TEST(Verifier, RefusesAUseBeforeItsDefinition) {
  Sketch s;
  Function function = s.returning({s.relu(s.relu(s.input({2})))});
  verify(function);
  std::swap(function.nodes[0], function.nodes[1]);
  EXPECT_THROW(verify(function), InternalError);
}

}  // namespace
}  // namespace ingot::graph
