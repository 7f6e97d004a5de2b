// What becomes one kernel, by which algorithm, and that its schedule computes what the graph does.

#include <gmock/gmock.h>

#include <cmath>

#include "graph/ops/reduction.h"
#include "plan/legalize.h"
#include "plan/regions/kernel_builder.h"
#include "plan/schedule.h"
#include "tests/graph/support.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"

namespace ingot::graph {
namespace {

using tir::Op;
using Values = std::vector<Value>;

/// Its caches are so small that graphs which are quick to interpret outgrow them.
const tir::Target kTarget{
    .vector_bytes = 32, .has_fma = true, .level1_bytes = 2 << 10, .level2_bytes = 16 << 10};

Function planned(const Function& function) {
  const ValueSet none;
  return fold_constants(
             {plan::legalize(function, kTarget, &none)},
             [](const Node& node) { return !node.op->is_instruction(); },
             [](const Function& constants) { return interpret(constants); })
      .front();
}

Value project(Sketch& s, const Value& input, int64_t columns) {
  return matmul(s.next(), input, s.weight({input.shape().back().integer(), columns}));
}

Value convolve(Sketch& s, const Value& image, const std::vector<int64_t>& weight, int64_t groups = 1,
               int64_t stride = 1) {
  const int64_t side = weight.back();
  return s.next().emit(Conv(Window(2, {side, stride, 1, side / 2, side / 2}), groups),
                       {image, s.weight(weight)});
}

/// Checks the kernels that a graph becomes, and their values.
void expect_kernels(const std::function<Values(Sketch&, const Value&)>& build, const char* expected) {
  Sketch sketch;
  const Function function = sketch.returning(build(sketch, sketch.input({sketch.size("n"), 4})));
  EXPECT_EQ(outline(planned(function)), expected) << to_string(function);
  EXPECT_TRUE(computes_same(planned(function), function));
}

TEST(Fusion, JoinsMapsToTheReductionBeforeOrAfterThem) {
  expect_kernels([](Sketch& s, auto& x) { return Values{s.relu(project(s, s.op(Op::Neg, {x}), 6))}; },
                 "matmul_neg_relu:bac gemv_neg_relu:bac assemble:bac");
  expect_kernels(
      [](Sketch& s, auto& x) {
        const Value y = project(s, x, 4);
        const Value gated = s.op(Op::Mul, {y, s.op(Op::Tanh, {y})});
        return Values{transpose(s, reshape(s.next(), gated, {x.shape()[0], 2, 2}), {2, 0, 1})};
      },
      "matmul_tanh_mul_transpose:abcd gemv_tanh_mul_transpose:abcd assemble:abcd");
  expect_kernels([](Sketch& s, auto& x) { return Values{project(s, s.relu(project(s, x, 6)), 2)}; },
                 "matmul_relu:ab gemv_relu:ab assemble:ab matmul:c gemv:c assemble:c");
}

TEST(Fusion, StopsWhereAValueIsNeededWhole) {
  expect_kernels(
      [](Sketch& s, auto& x) {
        const Value y = project(s, x, 4);
        return Values{s.relu(y), y};
      },
      "matmul:a gemv:a assemble:a relu:b");
  expect_kernels(
      [](Sketch& s, auto& x) {
        const Value y = matmul(s.next(), s.weight({4, 3}), s.input({3, 4}));
        return Values{s.op(Op::Add, {y, transpose(s.next(), y, {1, 0})}), x};
      },
      "matmul:a add_transpose:cb");
  expect_kernels(
      [](Sketch& s, auto& x) {
        return Values{s.op(Op::Sub, {x, reduce(s.next(), x, Reduce::Kind::Max, {1}, true)})};
      },
      "reduce_max:a sub:b");
  expect_kernels(
      [](Sketch& s, auto& x) { return Values{softmax(s.next(), reshape(s, x, {x.shape()[0] * 4}), 0)}; },
      "view:a softmax:a");
}

TEST(Fusion, KeepsTheCheckOfAnIndexIntoAResult) {
  Sketch s;
  const Value total = reduce(s, s.input({3, 4}), Reduce::Kind::Sum, {1}, true);
  const Function function = s.returning({gather(s, total, s.input({1}, DType::I64), 1)});
  for (const bool fuse : {false, true}) {
    EXPECT_EQ(test::error_of([&] { interpret(fuse ? planned(function) : function); }),
              "an index is out of range for an axis of extent 1");
  }
}

struct Case {
  std::string name;
  std::function<Value(Sketch&)> build;
  /// The first schedule of each kernel, in order.
  std::vector<std::string> schedules;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }

Value pooled(Sketch& s, const Shape& shape, Pool::Kind kind, const Window& window) {
  const Value image = s.input(shape);
  return s.next().emit(Pool(kind, window, false), {image});
}

Value gated(Sketch& s, const Expr& rows) {
  const Value x = s.input({rows, 12});
  const Value gate = s.op(Op::Tanh, {project(s, x, 40)});
  return s.op(Op::Mul, {gate, project(s, x, 40)});
}

/// Each query sees the keys up to a place that moves with it, so that some see nothing of the last tile.
Value causal_attention(Sketch& s, const Expr& queries, const Expr& keys) {
  const Value mask = generate(s.next(), "mask", {queries, keys}, [](const Indices& at) {
    return tir::select(at[1] <= at[0] * 30, tir::constant(DType::F32, 0), tir::lowest(DType::F32));
  });
  const Value scores =
      s.op(Op::Add, {matmul(s.next(), s.input({2, queries, 3}), s.input({2, 3, keys})), mask});
  return matmul(s.next(), softmax(s.next(), scores, 2), s.input({2, keys, 5}));
}

Value cached_attention(Sketch& s, const Expr& queries) {
  const Expr past = s.size("n300");
  const auto cache = [&] {
    return concat(s.next(), {s.input({1, 2, past, 8}), s.input({1, 2, queries, 8})}, 2);
  };
  const Value scores = matmul(s.next(), s.input({1, 2, queries, 8}), transpose(s, cache(), {0, 1, 3, 2}));
  return matmul(s.next(), softmax(s.next(), scores, 3), cache());
}

const Case kCases[] = {
    {"gemm", [](Sketch& s) { return project(s, s.input({2, 7, 5}), 19); }, {"gemm"}},
    {"gemv", [](Sketch& s) { return project(s, s.input({1, 12}), 19); }, {"gemv"}},
    {"one_row_or_many",
     [](Sketch& s) { return project(s, s.input({s.size("n1"), 12}), 19); },
     {"gemm", "gemv"}},
    {"deep_gemm", [](Sketch& s) { return project(s, s.input({33, 320}), 16); }, {"gemm"}},
    {"right_packed_at_run_time",
     [](Sketch& s) { return matmul(s.next(), s.input({2, 4, 3}), s.input({2, 3, 9})); },
     {"gemm"}},
    {"one_row_is_not_worth_packing",
     [](Sketch& s) { return matmul(s.next(), s.input({1, 3}), s.input({3, 9})); },
     {"window"}},
    {"grouped_conv", [](Sketch& s) { return convolve(s, s.input({1, 3, 3, 4}), {6, 2, 3, 3}, 2); }, {"gemm"}},
    {"depthwise", [](Sketch& s) { return convolve(s, s.input({1, 3, 3, 4}), {4, 1, 3, 3}, 4); }, {"window"}},
    {"separable_pool",
     [](Sketch& s) { return pooled(s, {1, 6, 7, 9}, Pool::Kind::Max, Window(2, {5, 1, 1, 2, 2})); },
     {"separable_pool"}},
    {"separable_pool_of_few_channels",
     [](Sketch& s) {
       return pooled(s, {1, s.size("n6"), s.size("n11"), 2}, Pool::Kind::Average, Window(2, {5, 1, 1, 2, 1}));
     },
     {"separable_pool"}},
    {"separable_pool_in_three_passes",
     [](Sketch& s) { return pooled(s, {1, 3, 4, 3, 4}, Pool::Kind::Sum, Window(3, {4, 1, 1, 2, 1})); },
     {"separable_pool"}},
    {"small_window",
     [](Sketch& s) { return pooled(s, {1, 4, 4, 4}, Pool::Kind::Max, Window(2, {3, 1, 1, 1, 1})); },
     {"window"}},
    {"windows_that_barely_overlap",
     [](Sketch& s) { return pooled(s, {1, 9, 9, 4}, Pool::Kind::Max, Window(2, {5, 4})); },
     {"window"}},
    {"winograd",
     [](Sketch& s) { return convolve(s, s.input({1, 12, 11, 16}), {16, 16, 3, 3}); },
     {"winograd"}},
    {"gated_mlp", [](Sketch& s) { return gated(s, s.size("n9")); }, {"gemm in gemm", "gemv in gemv"}},
    {"gated_mlp_step", [](Sketch& s) { return gated(s, 1); }, {"gemv in gemv"}},
    {"expansion_in_depthwise",
     [](Sketch& s) {
       return convolve(s, s.relu(convolve(s, s.input({2, 15, 8, 5}), {32, 5, 1, 1})), {32, 1, 3, 3}, 32, 2);
     },
     {"gemm in window"}},
    {"small_expansion",
     [](Sketch& s) {
       return convolve(s, s.relu(convolve(s, s.input({1, 4, 4, 5}), {32, 5, 1, 1})), {32, 1, 3, 3}, 32);
     },
     {"gemm", "window"}},
    {"narrow_mlp",
     [](Sketch& s) { return project(s, s.relu(project(s, s.input({150, 4}), 32)), 4); },
     {"gemm in gemm"}},
    {"causal_attention", [](Sketch& s) { return causal_attention(s, 13, 300); }, {"attention"}},
    {"symbolic_causal_attention",
     [](Sketch& s) { return causal_attention(s, s.size("n13"), s.size("n301")); },
     {"attention", "attention step"}},
    {"attention_step",
     [](Sketch& s) { return cached_attention(s, s.size("n2")); },
     {"attention", "attention step"}},
    {"attention_prompt", [](Sketch& s) { return cached_attention(s, 9); }, {"attention"}},
};

class Algorithms : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    Sketch sketch;
    original_ = sketch.returning({GetParam().build(sketch)});
    planned_ = planned(recognize_attention(original_));
  }

  void expect_right(const std::function<tir::Knobs()>& make_knobs) const {
    const auto lowered = [&](const CallKernel& call) {
      tir::Knobs knobs = make_knobs();
      return tir::lower(plan::schedule_kernel(call, kTarget, knobs).schedule.function(), kTarget);
    };
    EXPECT_TRUE(test::is_close(interpret(planned_, lowered)[0], interpret(original_)[0], 1e-4));
  }

  Function original_;
  Function planned_;
};

TEST_P(Algorithms, AreChosenAndScheduledWithNoRefusal) {
  std::vector<std::string> schedules;
  for (const Node& node : planned_.nodes) {
    if (!node.as<CallKernel>()) continue;
    tir::Knobs usual;
    const std::vector<plan::Decision> decisions =
        plan::schedule_kernel(*node.as<CallKernel>(), kTarget, usual).decisions;
    for (const plan::Decision& decision : decisions) EXPECT_EQ(decision.refusal, "");
    schedules.push_back(decisions.at(0).schedule);
  }
  EXPECT_EQ(schedules, GetParam().schedules);
  expect_right([] { return tir::Knobs(); });
}

TEST_P(Algorithms, AreRightWithKnobsTurned) {
  expect_right([] { return tir::Knobs::random(GetParam().name.size()); });
}

INSTANTIATE_TEST_SUITE_P(Cases, Algorithms, testing::ValuesIn(kCases), testing::PrintToStringParamName());

TEST(Schedules, RecordARefusalAndGoOnWithAPlainerRule) {
  Sketch s;
  const Function function = planned(s.returning({project(s, s.input({7, 5}), 19)}));
  plan::RegionCall call = *function.nodes.back().as<plan::RegionCall>();
  plan::Algorithm& gemm = call.algorithms.front();
  gemm.schedule = [&](plan::Planner& planner, plan::Tiling&) {
    planner.parallel(planner.loop(gemm.tileable->sum.reduced.front()));
  };
  tir::Knobs usual;
  const std::vector<plan::Decision> decisions = plan::schedule_kernel(call, kTarget, usual).decisions;
  EXPECT_THAT(to_string(decisions.at(0)), testing::StartsWith("refused: gemm of matmul: "));
  EXPECT_EQ(to_string(decisions.at(1)), "window: sum, matmul");
}

TEST(Versions, ShareTheirPackedWeights) {
  Sketch s;
  const Function function = planned(s.returning({project(s, s.input({s.size("n"), 12}), 19)}));
  EXPECT_TRUE(function.nodes.at(0).inputs.at(1)->data.has_value());
  EXPECT_EQ(function.nodes.at(0).inputs, function.nodes.at(1).inputs);
}

}  // namespace
}  // namespace ingot::graph
