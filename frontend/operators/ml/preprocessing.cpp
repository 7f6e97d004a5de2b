// The operators that prepare numeric features for a model.

#include <cfloat>
#include <cmath>

#include "frontend/operators/ml/scores.h"

namespace ingot::frontend {
namespace {

/// A list with one entry for each feature or one for all, as a constant of the input's dtype.
template <typename Number>
Value per_feature(const Call& call, std::string_view name, const std::vector<Number>& values,
                  const Value& input) {
  const int64_t count = std::ssize(values);
  if (count != 1) {
    call.builder.require(equal(input.shape().back(), count),
                         fmt::format(R"("{}" has {{}} entries, but a row has {{}} features)", name),
                         {count, input.shape().back()});
  }
  return cast(call.builder, graph::constant(Tensor::from({count}, values)), input.dtype());
}

Results convert_scaler(const Call& call) {
  Value result = numeric_input(call, 0, 1);
  if (result.dtype() != DType::F64) result = cast(call.builder, result, DType::F32);
  for (const auto& [name, op] : {std::pair("offset", Op::Sub), std::pair("scale", Op::Mul)}) {
    if (const std::vector<double> values = call.numbers(name); !values.empty())
      result = apply(call.builder, op, {result, per_feature(call, name, values, result)});
  }
  return cast(call.builder, result, DType::F32);
}

Results convert_imputer(const Call& call) {
  const Value& input = numeric_input(call, 0, 1);
  const std::vector<double> numbers = call.numbers("imputed_value_floats");
  const std::vector<int64_t> integers = call.integers("imputed_value_int64s");
  const double missing_number = call.number("replaced_value_float", 0);
  const int64_t missing_integer = call.integer("replaced_value_int64", 0);
  const bool is_real = is_float(input.dtype());
  const std::string_view name = is_real ? "imputed_value_floats" : "imputed_value_int64s";
  if (numbers.empty() == is_real || integers.empty() != is_real)
    throw Error(R"(an input of {} needs "{}", and no other imputed values)", name_of(input.dtype()), name);
  const Value imputed =
      is_real ? per_feature(call, name, numbers, input) : per_feature(call, name, integers, input);
  return map(call.builder, "impute", {input, imputed}, [&](const std::vector<Expr>& x) {
    if (!is_real) return select(equal(cast(DType::I64, x[0]), missing_integer), x[1], x[0]);
    return select(std::isnan(missing_number) ? is_nan(x[0]) : equal(x[0], like(x[0], missing_number)), x[1],
                  x[0]);
  });
}

Results convert_normalizer(const Call& call) {
  Builder& builder = call.builder;
  const std::string norm = call.choice("norm", {"MAX", "L1", "L2"});
  const Value input = cast(builder, numeric_input(call, 0, 1, 2), DType::F32);
  // MAX is of the values and not of their magnitudes, and passes over NaN, as in ONNX Runtime.
  const Value terms = map_real(builder, "norm", input, [&](const Expr& x) {
    return norm == "MAX" ? select(is_nan(x), like(x, -FLT_MAX), x) : norm == "L1" ? abs(x) : x * x;
  });
  const Value total = reduce(builder, terms, norm == "MAX" ? Reduce::Kind::Max : Reduce::Kind::Sum,
                             {input.rank() - 1}, /*keep_dims=*/true);
  return divide(builder, input, map_real(builder, "divisor", total, [&](const Expr& x) {
                  return select(equal(x, 0), like(x, 1), norm == "L2" ? sqrt(x) : x);
                }));
}

Results convert_binarizer(const Call& call) {
  const double threshold = call.number("threshold", 0);
  return map_real(call.builder, "binarize", numeric_input(call, 0, 0),
                  [&](const Expr& x) { return select(x > like(x, threshold), like(x, 1), like(x, 0)); });
}

/// Each input is cut, or padded with zeros, to its stated width.
Results convert_feature_vectorizer(const Call& call) {
  Builder& builder = call.builder;
  const std::vector<int64_t> widths = call.integers("inputdimensions");
  if (widths.size() != call.inputs().size())
    throw Error(R"("inputdimensions" has {} entries, but there are {} inputs)", widths.size(),
                call.operands.size());
  std::vector<Value> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] < 0 || widths[i] > INT32_MAX) throw Error(R"("inputdimensions" cannot hold {})", widths[i]);
    const Value input = cast(builder, numeric_input(call, i, 1), DType::F32);
    const Shape shape = input.rank() == 1 ? Shape{1, input.shape()[0]} : input.shape();
    const Expr width = volume(part(shape, 1));
    const Value rows = reshape(builder, input, {shape[0], width});
    parts.push_back(pad(builder, rows, {0, 0}, {0, simplify(widths[i] - width)}, graph::PadMode::Constant,
                        graph::scalar(DType::F32, 0)));
  }
  return concat(builder, parts, 1);
}

Results convert_array_feature_extractor(const Call& call) {
  Builder& builder = call.builder;
  Value input = call.input(0, 1);
  if (input.rank() == 1) input = reshape(builder, input, {1, input.shape()[0]});
  const Value& indices = call.input(1);
  if (indices.dtype() != DType::I64) throw Error("indices must be i64, not {}", name_of(indices.dtype()));
  // Gather would count a negative index from the end. Here it is out of range.
  const Value forward =
      map(builder, "index", {reshape(builder, indices, {volume(indices.shape())})},
          [](const std::vector<Expr>& x) { return select(x[0] < 0, tir::kLargestSize, x[0]); });
  return gather(builder, input, forward, input.rank() - 1);
}

}  // namespace

OperatorTable preprocessing_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", convert_array_feature_extractor},
      {"ai.onnx.ml.Binarizer", convert_binarizer},
      {"ai.onnx.ml.FeatureVectorizer", convert_feature_vectorizer},
      {"ai.onnx.ml.Imputer", convert_imputer},
      {"ai.onnx.ml.Normalizer", convert_normalizer},
      {"ai.onnx.ml.Scaler", convert_scaler},
  };
}

}  // namespace ingot::frontend
