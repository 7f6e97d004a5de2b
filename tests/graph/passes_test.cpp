// Each pass on its patterns, and on graphs that nearly match them.

#include "graph/passes/passes.h"

#include <cmath>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "tests/graph/support.h"
#include "tests/support/tensors.h"

namespace ingot::graph {
namespace {

using tir::Op;
using Values = std::vector<Value>;
using Pass = std::function<Function(const Function&)>;

constexpr const char* kUnchanged = nullptr;

/// Checks the outline and the values of what a pass makes of a graph.
void expect(const Pass& pass, const std::function<Values(Sketch&)>& build, const char* expected) {
  Sketch sketch;
  const Function before = sketch.returning(build(sketch));
  const Function after = pass(before);
  EXPECT_EQ(outline(after), expected == kUnchanged ? outline(before) : expected) << to_string(before);
  EXPECT_TRUE(computes_same(after, before));
}

/// A channels-last convolution of a padded input.
Value padded_conv(Sketch& s, const Shape& before, PadMode mode, double fill) {
  const Value padded = pad(s.next(), s.input({1, 5, 2}), before, {0, 1, 0}, mode, number(fill));
  return s.next().emit(Conv({{3, 2, 1, 1, 0}}, 1), {padded, s.weight({4, padded.shape()[2].integer(), 3})});
}

Value plain_conv(Sketch& s, const Value& input) {
  return conv(s.next(), input, s.weight({4, input.shape()[1].integer(), 1}), {{1}});
}

Value project(Sketch& s, const Value& input, int64_t columns) {
  return matmul(s.next(), input, s.weight({input.shape().back().integer(), columns}));
}

TEST(Passes, EliminateDeadCode) {
  expect(
      eliminate_dead_code,
      [](Sketch& s) {
        const Value x = s.input({s.size("n")});
        s.relu(s.op(Op::Add, {x, s.input({3})}));
        return Values{s.relu(x)};
      },
      "require:a relu:c");
}

TEST(Passes, EliminateCommonSubexpressions) {
  const auto twice = [](const std::function<Value(Sketch&, const Value&, int)>& build) {
    return [=](Sketch& s) {
      const Value x = s.input({s.size("n"), s.size("m")});
      return Values{build(s, x, 0), build(s, x, 1)};
    };
  };
  const Pass pass = eliminate_common_subexpressions;
  expect(pass, twice([](Sketch& s, auto& x, int) { return s.relu(s.op(Op::Add, {x, number(2)})); }),
         "add:ac relu:bd");
  expect(pass,
         twice([](Sketch& s, auto& x, int i) { return s.op(Op::Div, {x, number(i == 0 ? 0.0 : -0.0)}); }),
         kUnchanged);
  expect(pass, twice([](Sketch& s, auto& x, int i) { return normalize(s, x, 1, 0.5 + i * 1e-7); }),
         kUnchanged);
  expect(pass, twice([](Sketch& s, auto& x, int i) {
           return reduce(s, x, Reduce::Kind::Sum, {static_cast<size_t>(i)}, true);
         }),
         kUnchanged);
  expect(pass, twice([](Sketch& s, auto& x, int i) {
           return generate(s, "range", {x.shape()[i]}, [](auto& at) { return at[0]; });
         }),
         kUnchanged);
}

TEST(Passes, FoldConstants) {
  const Pass pass = [](const Function& function) {
    Cost allowance{.bytes = 50'000, .steps = 50'000};
    const ValueSet found = find_constants(function, allowance);
    return fold_constants(
               {function}, [&](const Node& node) { return found.contains(node.outputs[0]); },
               [](const Function& constants) { return interpret(constants); })
        .front();
  };
  expect(
      pass,
      [](Sketch& s) {
        const Value large = s.relu(s.weight({100, 90}));
        return Values{s.op(Op::Add, {s.input({90}), large}), large};
      },
      "add:b");
  // No data explains these. The allowance pays for the first alone.
  expect(
      pass,
      [](Sketch& s) {
        const auto fill = [&] { return broadcast_to(s.next(), number(2), {100, 90}); };
        return Values{fill(), s.relu(fill())};
      },
      "broadcast:b relu:c");
  // A weight explains one such expansion, but not any number of them.
  expect(
      pass,
      [](Sketch& s) {
        const Value weight = s.weight({30, 10});
        const auto expand = [&] { return broadcast_to(s.next(), weight, {60, 30, 10}); };
        return Values{expand(), expand()};
      },
      "broadcast:b");
}

TEST(Passes, PropagateLayouts) {
  const auto between_convs = [](const std::function<Value(Sketch&, const Value&)>& build) {
    return [=](Sketch& s) {
      return Values{plain_conv(s, build(s, plain_conv(s, s.input({s.size("n"), 2, 5}))))};
    };
  };
  const Pass pass = propagate_layouts;
  expect(pass, between_convs([](Sketch& s, auto& x) {
           return s.op(Op::Add, {s.op(Op::Mul, {x, s.weight({4, 1})}), x});
         }),
         "transpose:a conv:a mul:b add:c conv:d transpose:d");
  expect(pass, between_convs([](Sketch& s, auto& x) { return concat(s.next(), {x, x}, 1); }),
         "transpose:a conv:a concat:b conv:c transpose:c");
  expect(pass, between_convs([](Sketch& s, auto& x) { return slice(s.next(), x, 2, {4, 2, -2}); }),
         "transpose:a conv:a slice:b conv:c transpose:c");
  expect(pass, between_convs([](Sketch& s, auto& x) {
           return pad(s.next(), x, {0, 1, 0}, {0, 0, 2}, PadMode::Reflect, {});
         }),
         "transpose:a conv:a require:b pad:b conv:c transpose:c");
  expect(pass,
         between_convs([](Sketch& s, auto& x) { return reduce(s.next(), x, Reduce::Kind::Max, {0}, true); }),
         "transpose:a conv:a reduce_max:b conv:c transpose:c");
  expect(pass, between_convs([](Sketch& s, auto& x) { return softmax(s.next(), x, 1); }),
         "transpose:a conv:a softmax:b conv:c transpose:c");
  // Its rows would no longer be the last dimension.
  expect(pass, between_convs([](Sketch& s, auto& x) { return softmax(s.next(), x, 2); }), kUnchanged);
  expect(
      pass,
      [](Sketch& s) {
        return Values{transpose(s.next(), transpose(s, s.input({3, 3, 3}), {1, 2, 0}), {1, 0, 2})};
      },
      "transpose:a");
}

TEST(Passes, FoldScales) {
  const auto after_product = [](Op op, const std::vector<int64_t>& shape, bool is_shared = false) {
    return [=](Sketch& s) {
      const Value product = project(s, s.input({4, 3}), 4);
      const Value scaled = s.op(op, {s.weight(shape), s.op(Op::Add, {product, s.weight({4})})});
      return Values{s.op(Op::Add, {scaled, s.weight({4})}), is_shared ? product : scaled};
    };
  };
  expect(fold_scales, after_product(Op::Mul, {4}), "matmul:ac add:b add:d");
  expect(fold_scales, after_product(Op::Mul, {}), "matmul:ac add:b add:d");
  expect(fold_scales, after_product(Op::Mul, {4, 1}), kUnchanged);
  expect(fold_scales, after_product(Op::Mul, {1, 1, 4}), kUnchanged);
  expect(fold_scales, after_product(Op::Div, {4}), kUnchanged);
  expect(fold_scales, after_product(Op::Mul, {4}, true), kUnchanged);
  expect(
      fold_scales,
      [](Sketch& s) {
        Value value = padded_conv(s, {0, 0, 0}, PadMode::Constant, 1);
        for (const Op op : {Op::Add, Op::Mul, Op::Add}) value = s.op(op, {value, s.weight({4})});
        return Values{value};
      },
      "pad:a conv:bd add:ce");
  expect(
      fold_scales,
      [](Sketch& s) { return Values{s.op(Op::Mul, {project(s, s.input({4, 8}), 4), number(INFINITY)})}; },
      kUnchanged);
}

TEST(Passes, AbsorbPadding) {
  const auto with = [](const Shape& before, PadMode mode = PadMode::Constant, double fill = 0) {
    return [=](Sketch& s) { return Values{padded_conv(s, before, mode, fill)}; };
  };
  expect(absorb_padding, with({0, 2, 0}), "conv:ba");
  expect(absorb_padding, with({0, -1, 0}), kUnchanged);
  expect(absorb_padding, with({0, 2, 1}), kUnchanged);
  expect(absorb_padding, with({1, 2, 0}), kUnchanged);
  expect(absorb_padding, with({0, 2, 0}, PadMode::Edge), kUnchanged);
  expect(absorb_padding, with({0, 2, 0}, PadMode::Constant, 0.5), kUnchanged);
}

struct Norm {
  bool is_centred = true;
  size_t mean_axis = 1;
  size_t variance_axis = 1;
  Reduce::Kind kind = Reduce::Kind::Mean;
  bool by_reciprocal = false;
  bool has_one_epsilon = true;
  bool returns_variance = false;

  Values operator()(Sketch& s) const {
    const Value x = s.input({4, 4});
    const Value c =
        is_centred ? s.op(Op::Sub, {x, reduce(s.next(), x, Reduce::Kind::Mean, {mean_axis}, true)}) : x;
    const Value squares = s.op(Op::Mul, {c, c});
    const Value variance = reduce(s.next(), squares, kind, {variance_axis}, true);
    const Value epsilon = has_one_epsilon ? number(0.1) : constant(Tensor::from<float>({4}, {1, 2, 3, 4}));
    const Value deviation = s.op(Op::Sqrt, {s.op(Op::Add, {variance, epsilon})});
    const Value y = by_reciprocal ? s.op(Op::Mul, {s.op(Op::Div, {number(1), deviation}), c})
                                  : s.op(Op::Div, {c, deviation});
    return {y, returns_variance ? variance : y};
  }
};

TEST(Passes, RecognizeNormalizations) {
  const Pass pass = recognize_normalizations;
  expect(pass, Norm{}, "layer_norm:adbcefg");
  expect(pass, Norm{.is_centred = false, .by_reciprocal = true}, "rms_norm:bacdef");
  expect(pass, Norm{.mean_axis = 0}, "mean:a sub:b rms_norm:dcefg");
  expect(pass, Norm{.variance_axis = 0}, kUnchanged);
  expect(pass, Norm{.kind = Reduce::Kind::Sum}, kUnchanged);
  expect(pass, Norm{.has_one_epsilon = false}, kUnchanged);
  expect(pass, Norm{.returns_variance = true}, kUnchanged);
}

struct Attending {
  Shape mask{5};
  size_t axis = 2;
  bool is_log = false;
  bool returns_scores = false;
  /// Applied to the softmax and to one more input of this shape.
  std::optional<Op> after;
  Shape after_shape{5, 1};

  Values operator()(Sketch& s) const {
    const Value query = s.input({s.size("n"), 5, 4});
    const Value scores = s.op(Op::Mul, {matmul(s.next(), query, s.input({1, 4, 5})), number(0.5)});
    const Value masked = s.op(Op::Add, {scores, s.input(mask)});
    Value weights = softmax(s.next(), masked, axis + masked.rank() - 3, is_log);
    if (after) weights = s.op(*after, {weights, s.input(after_shape)});
    const Value y = matmul(s.next(), weights, s.input({5, 2}));
    return {y, returns_scores ? scores : y};
  }
};

TEST(Passes, RecognizeAttention) {
  const Pass pass = recognize_attention;
  expect(pass, Attending{}, "broadcast:abcde broadcast:abcde attention:abcde");
  expect(pass, Attending{.mask = {2, 1, 5, 5}}, kUnchanged);
  expect(pass, Attending{.after = Op::Mul}, "broadcast:abcdef broadcast:abcdef attention:abcdef");
  expect(pass, Attending{.after = Op::Mul, .after_shape = {5}}, kUnchanged);
  expect(pass, Attending{.after = Op::Add}, kUnchanged);
  expect(pass, Attending{.axis = 1}, kUnchanged);
  expect(pass, Attending{.is_log = true}, kUnchanged);
  expect(pass, Attending{.returns_scores = true}, kUnchanged);
}

TEST(Passes, MergeParallelProducts) {
  const auto heads = [](bool shares_input, const std::vector<int64_t>& bias) {
    return [=](Sketch& s) {
      const Value x = s.input({2, 3});
      const Value query = reshape(s, project(s, x, 4), {2, 2, 2});
      const Value key = s.op(Op::Add, {project(s, shares_input ? x : s.input({2, 3}), 2), s.weight(bias)});
      return Values{query, reshape(s, key, {4})};
    };
  };
  expect(merge_parallel_products, heads(true, {2}), "matmul:abc add:abc slice: reshape:a slice: reshape:c");
  expect(merge_parallel_products, heads(true, {2, 1}), kUnchanged);
  expect(merge_parallel_products, heads(false, {2}), kUnchanged);
}

}  // namespace
}  // namespace ingot::graph
