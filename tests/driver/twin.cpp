#include "tests/driver/twin.h"

#include <cmath>
#include <numbers>

#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/window.h"
#include "tests/support/machine.h"
#include "tests/support/tensors.h"
#include "tir/arith/analyzer.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

using oracle::Array;
using oracle::Point;
using tir::Op;

Tensor to_tensor(DType dtype, const Array& array) {
  if (dtype == DType::F32) {
    return Tensor::from(array.shape, std::vector<float>(array.values.begin(), array.values.end()));
  }
  Tensor tensor = Tensor::empty(dtype, array.shape);
  for (size_t i = 0; i < array.values.size(); ++i) {
    tir::store_scalar(tir::scalar_of(tir::constant(dtype, array.values[i])),
                      static_cast<std::byte*>(tensor.data()) + i * runtime::size_of(dtype));
  }
  return tensor;
}

Array random_array(DType dtype, const Point& shape, uint64_t seed, double scale) {
  Array array{shape};
  const Tensor tensor = random_tensor(DType::F32, shape, seed);
  for (const float value : tensor.values<float>()) {
    array.values.push_back(dtype == DType::F32 ? static_cast<float>(value * scale) : std::round(value));
  }
  return array;
}

Expr curve_of(Curve kind, const Expr& x) {
  switch (kind) {
    case Curve::Relu: return tir::maximum(x, 0);
    case Curve::Negate: return -x;
    case Curve::Tanh: return tir::apply(Op::Tanh, {x});
    default: return x * (1 + tir::apply(Op::Erf, {x / tir::like(x, std::numbers::sqrt2)})) / 2;
  }
}

double combine(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Min: return std::isnan(b) ? b : std::min(a, b);
    default: return std::isnan(b) ? b : std::max(a, b);
  }
}

double curve_of(Curve kind, double x) {
  switch (kind) {
    case Curve::Relu: return std::max(x, 0.0);
    case Curve::Negate: return -x;
    case Curve::Tanh: return std::tanh(x);
    default: return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
  }
}

int64_t padding_source(graph::PadMode mode, int64_t index, int64_t extent) {
  if (mode == graph::PadMode::Constant) return index < extent ? index : -1;
  if (mode == graph::PadMode::Edge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  if (mode == graph::PadMode::Wrap) return (index % extent + extent) % extent;
  while (index < 0 || index >= extent) index = index < 0 ? -index : 2 * (extent - 1) - index;
  return index;
}

graph::Window to_window(const std::vector<oracle::Slide>& slides) {
  graph::Window window;
  for (const auto& [kernel, stride, dilation, before, after] : slides) {
    window.push_back({kernel, stride, dilation, before, after});
  }
  return window;
}

/// Values are of order one throughout, so a result that cancels to nearly nothing has an error of that scale.
testing::AssertionResult matches(const Tensor& actual, const Array& expected) {
  constexpr double kTolerance = 1e-4;
  const Tensor wanted = to_tensor(actual.dtype(), expected);
  const auto is_near = [](float got, double want) { return std::abs(got - want) <= kTolerance / 10; };
  if (actual.dtype() == DType::F32 && actual.shape() == expected.shape &&
      std::ranges::equal(actual.values<float>(), expected.values, is_near)) {
    return testing::AssertionSuccess();
  }
  return is_close(actual, wanted, kTolerance);
}

}  // namespace

Expr Twin::size(const std::array<int64_t, kRuns>& values) {
  const tir::Var variable = builder_.size(fmt::format("n{}", sizes_[0].size()));
  for (size_t run = 0; run < kRuns; ++run) sizes_[run][variable] = values[run];
  return variable;
}

int64_t Twin::evaluate(const Expr& extent, size_t run) const {
  return tir::simplify(tir::substitute(extent, sizes_[run])).integer();
}

Point Twin::evaluate(const Shape& shape, size_t run) const {
  Point extents;
  for (const Expr& extent : shape) extents.push_back(evaluate(extent, run));
  return extents;
}

Value Twin::record(Value value, std::vector<Value> operands, Formula formula) {
  return steps_.emplace_back(Step{std::move(value), std::move(operands), std::move(formula)}).value;
}

Value Twin::input(const Shape& shape) {
  const size_t seed = steps_.size();
  return record(builder_.parameter(fmt::format("x{}", seed), {dtype_, shape}), {},
                [=, this](auto&, size_t run) { return random_array(dtype_, evaluate(shape, run), seed, 1); });
}

Value Twin::weight(const Point& shape, double scale) {
  const Array array = random_array(dtype_, shape, steps_.size(), scale);
  return record(graph::constant(to_tensor(dtype_, array)), {}, [=](auto&, size_t) { return Array(array); });
}

Value Twin::scalar(double value) {
  return record(graph::scalar(dtype_, value), {}, [=](auto&, size_t) { return Array{{}, {value}}; });
}

void Twin::output(const Value& value) { builder_.result(fmt::format("y{}", outputs_++), value); }

Value Twin::curve(Curve kind, const Value& input) {
  return record(
      graph::map(builder_, "curve", {input}, [&](auto& x) { return curve_of(kind, x[0]); }), {input},
      [=](auto& in, size_t) { return oracle::map(in[0], [&](double x) { return curve_of(kind, x); }); });
}

Value Twin::apply(Op op, const Value& input) {
  return record(graph::apply(builder_, op, {input}), {input},
                [](auto& in, size_t) { return oracle::map(in[0], [](double x) { return std::sqrt(x); }); });
}

Value Twin::apply(Op op, const Value& left, const Value& right) {
  return record(graph::apply(builder_, op, {left, right}), {left, right}, [=](auto& in, size_t) {
    return oracle::map(in[0], in[1], [&](double a, double b) { return combine(op, a, b); });
  });
}

Value Twin::reshape(const Value& input, const Shape& shape) {
  return record(graph::reshape(builder_, input, shape), {input},
                [=, this](auto& in, size_t run) { return Array{evaluate(shape, run), in[0].values}; });
}

Value Twin::transpose(const Value& input, const graph::Permutation& order) {
  return record(graph::transpose(builder_, input, order), {input},
                [=](auto& in, size_t) { return oracle::transpose(in[0], order); });
}

Value Twin::slice(const Value& input, size_t axis, const graph::Slice::Range& range) {
  return record(graph::slice(builder_, input, axis, range), {input}, [=, this](auto& in, size_t run) {
    const Point numbers = evaluate({range.start, range.extent, range.step}, run);
    return oracle::pick(in[0], axis, numbers[1], [&](int64_t i) { return numbers[0] + i * numbers[2]; });
  });
}

Value Twin::concat(const Value& first, const Value& second, size_t axis) {
  return record(graph::concat(builder_, {first, second}, axis), {first, second},
                [=](auto& in, size_t) { return oracle::concat(in[0], in[1], axis); });
}

Value Twin::pad(const Value& input, size_t axis, int64_t before, int64_t after, graph::PadMode mode) {
  Shape befores(input.rank(), 0);
  Shape afters = befores;
  befores[axis] = before;
  afters[axis] = after;
  return record(graph::pad(builder_, input, befores, afters, mode, {}), {input}, [=](auto& in, size_t) {
    const int64_t extent = in[0].shape[axis];
    // A negative pad crops first, and only what is left is mirrored or repeated.
    const int64_t cropped = std::max<int64_t>(-before, 0);
    return oracle::pick(in[0], axis, before + extent + after, [&](int64_t i) {
      const int64_t source = padding_source(mode, i - before - cropped, extent - cropped);
      return source < 0 ? source : cropped + source;
    });
  });
}

Value Twin::reduce(const Value& input, graph::Reduce::Kind kind, const oracle::Axes& axes) {
  return record(graph::reduce(builder_, input, kind, axes, true), {input}, [=](auto& in, size_t) {
    const auto fold = [&](Op op, double start) {
      return oracle::fold(in[0], axes, start, [&](double a, double b) { return combine(op, a, b); });
    };
    switch (kind) {
      case graph::Reduce::Kind::Sum: return fold(Op::Add, 0);
      case graph::Reduce::Kind::Product: return fold(Op::Mul, 1);
      case graph::Reduce::Kind::Min: return fold(Op::Min, HUGE_VAL);
      case graph::Reduce::Kind::Max: return fold(Op::Max, -HUGE_VAL);
      default: return oracle::mean(in[0], axes);
    }
  });
}

Value Twin::softmax(const Value& input, size_t axis, bool is_log) {
  return record(graph::softmax(builder_, input, axis, is_log), {input}, [=](auto& in, size_t) {
    return oracle::map(oracle::softmax(in[0], axis), [&](double x) { return is_log ? std::log(x) : x; });
  });
}

Value Twin::normalize(const Value& input, size_t first_axis, double epsilon, bool is_centred) {
  oracle::Axes axes;
  for (size_t axis = first_axis; axis < input.rank(); ++axis) axes.push_back(axis);
  return record(graph::normalize(builder_, input, first_axis, epsilon, is_centred), {input},
                [=](auto& in, size_t) { return oracle::normalize(in[0], axes, epsilon, is_centred); });
}

Value Twin::matmul(const Value& left, const Value& right) {
  return record(graph::matmul(builder_, left, right), {left, right},
                [](auto& in, size_t) { return oracle::matmul(in[0], in[1]); });
}

Value Twin::conv(const Value& input, const Value& weight, const std::vector<oracle::Slide>& window,
                 int64_t groups) {
  return record(graph::conv(builder_, input, weight, to_window(window), groups), {input, weight},
                [=](auto& in, size_t) { return oracle::conv(in[0], in[1], window, groups); });
}

Value Twin::pool(const Value& input, oracle::Pooling kind, const std::vector<oracle::Slide>& window,
                 bool round_up) {
  return record(
      graph::pool(builder_, input, static_cast<graph::Pool::Kind>(kind), to_window(window), round_up),
      {input}, [=](auto& in, size_t) { return oracle::pool(in[0], kind, window, round_up); });
}

const graph::Function& Twin::function() {
  if (!function_) function_ = builder_.finish();
  return *function_;
}

std::unordered_map<Value, Array> Twin::consult_oracle(size_t run) const {
  std::unordered_map<Value, Array> arrays;
  for (const Step& step : steps_) {
    Arrays operands;
    for (const Value& operand : step.operands) operands.push_back(arrays.at(operand));
    arrays[step.value] = step.formula(operands, run);
  }
  return arrays;
}

testing::AssertionResult Twin::agrees(const CompileOptions& options, int threads) {
  const graph::Function& model = function();
  std::string stage = "compiling";
  const auto failure = [&](std::string_view why) {
    return testing::AssertionFailure()
           << fmt::format("for {}, {}: {}\n{}", options.target, stage, why, to_string(model));
  };
  try {
    VirtualMachine machine(compile({model}, options), {threads});
    std::unordered_map<Value, Array> arrays;
    // With no symbolic size, there is still a run for each side of the fence.
    for (size_t run = 0; run < (sizes_[0].empty() ? 2 : kRuns); ++run) {
      if (run == 0 || !sizes_[0].empty()) arrays = consult_oracle(run);
      std::vector<Tensor> inputs;
      stage = "on";
      for (const Value& parameter : model.parameters) {
        inputs.push_back(
            fenced(to_tensor(dtype_, arrays.at(parameter)), run % 2 == 0 ? Fence::Before : Fence::After));
        stage += " " + inputs.back().type_name();
      }
      const std::span<const Tensor> outputs = machine.run_positional(inputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const testing::AssertionResult result = matches(outputs[i], arrays.at(model.results[i].value));
        if (!result) return failure(fmt::format("in output {}, {}", i, result.message()));
      }
    }
  } catch (const std::exception& error) {
    return failure(error.what());
  }
  return testing::AssertionSuccess();
}

}  // namespace ingot::test
