#include "frontend/operators/ml/scores.h"

#include <algorithm>
#include <numbers>

#include "frontend/operators/neural/activations.h"
#include "frontend/operators/text/strings.h"

namespace ingot::frontend {
namespace {

/// By Winitzki's approximation of the inverse error function. It has only three digits, but it is what ONNX
/// Runtime computes.
Expr probit(const Expr& probability) {
  constexpr double kShape = 0.147;
  const Expr x = probability * 2 - 1;
  const Expr logarithm = log((like(x, 1) - x) * (x + 1));
  const Expr centre = logarithm * like(x, 0.5) + like(x, 2 / (std::numbers::pi * kShape));
  const Expr square = sqrt(centre * centre - logarithm * like(x, 1 / kShape)) - centre;
  return sqrt(maximum(square, 0)) *
         select(x < 0, like(x, -std::numbers::sqrt2), like(x, std::numbers::sqrt2));
}

/// A softmax in which a score of zero stays zero.
Value softmax_of_nonzero(Builder& builder, const Value& scores) {
  constexpr double kNearlyZero = 1e-7;
  const Value peak = reduce(builder, scores, Reduce::Kind::Max, {1}, /*keep_dims=*/true);
  const Value powers = map(builder, "exp", {scores, peak}, [](const std::vector<Expr>& x) {
    return select(abs(x[0]) <= like(x[0], kNearlyZero), 0, exp(x[0] - x[1]));
  });
  return divide(builder, powers, reduce(builder, powers, Reduce::Kind::Sum, {1}, /*keep_dims=*/true));
}

}  // namespace

const Value& numeric_input(const Call& call, size_t index, size_t least_rank, size_t most_rank) {
  const Value& input = call.input(index, least_rank, most_rank);
  if (!is_float(comparable(input).dtype()) && !is_integer(input.dtype()))
    throw Error(R"("{}" must hold numbers, not {})", call.node.inputs[index], name_of(input.dtype()));
  return input;
}

Value feature_rows(const Call& call) {
  const Value& input = numeric_input(call, 0, 1, 2);
  return input.rank() == 2 ? input : reshape(call.builder, input, {1, input.shape()[0]});
}

Value float_rows(const Call& call, int64_t features) {
  const Value rows = cast(call.builder, feature_rows(call), DType::F32);
  call.builder.require(equal(rows.shape()[1], features), "the model takes {} features, but a row has {}",
                       {features, rows.shape()[1]});
  return reshape(call.builder, rows, {rows.shape()[0], features});
}

Value floats(const std::vector<double>& values, std::vector<int64_t> shape) {
  return graph::constant(Tensor::from(std::move(shape), std::vector<float>(values.begin(), values.end())));
}

std::vector<double> counted_numbers(const Call& call, std::string_view name, size_t count) {
  std::vector<double> values = call.numbers(name);
  if (values.size() != count)
    throw Error(R"("{}" has {} entries, but must have {})", name, values.size(), count);
  return values;
}

Value transposed_matrix(const Call& call, std::string_view name, int64_t rows) {
  const std::vector<double> values = call.numbers(name);
  if (values.empty() || std::ssize(values) % rows != 0)
    throw Error(R"("{}" has {} entries, which do not make {} rows of one length)", name, values.size(), rows);
  return transpose(call.builder, floats(values, {rows, std::ssize(values) / rows}), {1, 0});
}

Transform read_transform(const Call& call) {
  const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                      "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, call.choice("post_transform", names)) -
                                names.begin());
}

Value transform_scores(Builder& builder, const Value& scores, Transform transform) {
  if (transform == Transform::Probit) return map_real(builder, "probit", scores, probit);
  if (transform == Transform::None || scores.shape()[1].is_integer(1)) return scores;
  if (transform == Transform::Logistic) return map_real(builder, "sigmoid", scores, sigmoid);
  return transform == Transform::Softmax ? softmax(builder, scores, 1) : softmax_of_nonzero(builder, scores);
}

Value binary_scores(Builder& builder, const Value& score, Transform transform, Opposite opposite) {
  const bool is_complement = transform == Transform::Probit ||
                             (opposite == Opposite::Complement && transform != Transform::Logistic);
  const Value pairs = compute(builder, "both_classes", {score}, {score.shape()[0], 2},
                              [=](Definition& definition, const Indices& i) {
                                const Expr own = definition.input(0)({i[0], 0});
                                return select(equal(i[1], 1), own, is_complement ? like(own, 1) - own : -own);
                              });
  const bool applies = transform == Transform::Logistic || transform == Transform::Probit;
  return applies ? transform_scores(builder, pairs, transform) : pairs;
}

Value read_classes(const Call& call, std::string_view integers_name) {
  const std::vector<int64_t> integers = call.integers(integers_name);
  const std::vector<std::string> strings = call.texts("classlabels_strings");
  if (integers.empty() == strings.empty())
    throw Error(R"(it must have either "{}" or "classlabels_strings")", integers_name);
  if (!strings.empty()) return string_constant(strings);
  return graph::constant(Tensor::from({std::ssize(integers)}, integers));
}

Value label_at(Builder& builder, const Value& classes, const Value& positions) {
  return gather(builder, classes,
                reshape(builder, cast(builder, positions, DType::I64), {positions.shape()[0]}), 0);
}

Value best_column(Builder& builder, const Value& scores) {
  return extreme_position(builder, scores, 1, Reduce::Kind::Max);
}

Value exceeds(Builder& builder, const Value& scores, double limit) {
  return map(builder, "greater", {scores},
             [&](const std::vector<Expr>& x) { return x[0] > like(x[0], limit); });
}

}  // namespace ingot::frontend
