#pragma once

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "tests/oracle/oracle.h"
#include "tests/support/dice.h"
#include "tir/ir/traverse.h"

namespace ingot::test {

using graph::Shape;
using graph::Value;
using tir::Expr;

enum class Curve : uint8_t { Relu, Negate, Tanh, Gelu };

/// Builds a model twice over: as a graph, and as a list of calls of the oracle.
class Twin {
 public:
  static constexpr size_t kRuns = 4;

  /// In a dtype other than f32 the elements are -1, 0 or 1, so that short sums of products are exact.
  explicit Twin(DType dtype = DType::F32) : dtype_(dtype) {}

  /// A symbolic extent, and its value in each run.
  Expr size(const std::array<int64_t, kRuns>& values);

  /// The elements are random, within [-1, 1] or that times `scale`.
  Value input(const Shape& shape);
  Value weight(const oracle::Point& shape, double scale = 1);
  Value scalar(double value);
  void output(const Value& value);

  Value curve(Curve kind, const Value& input);
  /// Takes Sqrt; or Add, Sub, Mul, Div, Min or Max.
  Value apply(tir::Op op, const Value& input);
  Value apply(tir::Op op, const Value& left, const Value& right);

  Value reshape(const Value& input, const Shape& shape);
  Value transpose(const Value& input, const graph::Permutation& order);
  Value slice(const Value& input, size_t axis, const graph::Slice::Range& range);
  Value concat(const Value& first, const Value& second, size_t axis);
  Value pad(const Value& input, size_t axis, int64_t before, int64_t after, graph::PadMode mode);

  Value reduce(const Value& input, graph::Reduce::Kind kind, const oracle::Axes& axes);
  Value softmax(const Value& input, size_t axis, bool is_log = false);
  Value normalize(const Value& input, size_t first_axis, double epsilon, bool is_centred);
  Value matmul(const Value& left, const Value& right);
  Value conv(const Value& input, const Value& weight, const std::vector<oracle::Slide>& window,
             int64_t groups = 1);
  Value pool(const Value& input, oracle::Pooling kind, const std::vector<oracle::Slide>& window,
             bool round_up = false);

  /// The graph. Nothing may be added afterwards.
  const graph::Function& function();
  /// Compiles the graph once, and compares it with the oracle at each run's sizes. The inputs are fenced.
  testing::AssertionResult agrees(const CompileOptions& options, int threads = 1);

 private:
  using Arrays = std::vector<oracle::Array>;
  using Formula = std::function<oracle::Array(const Arrays& operands, size_t run)>;
  struct Step {
    Value value;
    std::vector<Value> operands;
    Formula formula;
  };

  Value record(Value value, std::vector<Value> operands, Formula formula);
  int64_t evaluate(const Expr& extent, size_t run) const;
  oracle::Point evaluate(const Shape& shape, size_t run) const;
  std::unordered_map<Value, oracle::Array> consult_oracle(size_t run) const;

  DType dtype_;
  graph::Builder builder_;
  std::optional<graph::Function> function_;
  std::array<tir::Substitution, kRuns> sizes_;
  std::vector<Step> steps_;
  size_t outputs_ = 0;
};

}  // namespace ingot::test
