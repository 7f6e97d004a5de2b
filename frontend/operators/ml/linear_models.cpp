#include "frontend/operators/ml/scores.h"

namespace ingot::frontend {
namespace {

Value linear_scores(const Call& call, int64_t columns) {
  const Value weights = transposed_matrix(call, "coefficients", columns);
  const Value scores = matmul(call.builder, float_rows(call, weights.shape()[0].integer()), weights);
  if (call.numbers("intercepts").empty()) return scores;
  return add(call.builder, scores, floats(counted_numbers(call, "intercepts", columns), {columns}));
}

Results convert_linear_regressor(const Call& call) {
  return transform_scores(call.builder, linear_scores(call, call.positive("targets", 1)),
                          read_transform(call));
}

Results convert_linear_classifier(const Call& call) {
  Builder& builder = call.builder;
  call.ignore({"multi_class"});  // It says how the model was trained.
  const Transform transform = read_transform(call);
  const Value classes = read_classes(call, "classlabels_ints");
  const int64_t count = classes.shape()[0].integer();
  if (count == 2 && call.numbers("intercepts").size() == 1) {
    const Value score = linear_scores(call, 1);
    return {label_at(builder, classes, exceeds(builder, score, 0)),
            binary_scores(builder, score, transform, Opposite::Complement)};
  }
  const Value scores = linear_scores(call, count);
  return {label_at(builder, classes, best_column(builder, scores)),
          transform_scores(builder, scores, transform)};
}

}  // namespace

OperatorTable linear_model_operators() {
  return {
      {"ai.onnx.ml.LinearClassifier", convert_linear_classifier},
      {"ai.onnx.ml.LinearRegressor", convert_linear_regressor},
  };
}

}  // namespace ingot::frontend
