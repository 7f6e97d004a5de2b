#pragma once

// What the models of ai.onnx.ml share: their rows of features, and the way from scores to outputs.

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// An input of numbers, of any of the types that these operators take.
const Value& numeric_input(const Call& call, size_t index, size_t least_rank, size_t most_rank = SIZE_MAX);
/// The first input as a matrix. A vector is one row.
Value feature_rows(const Call& call);
/// The same as f32, for a model that has this many features.
Value float_rows(const Call& call, int64_t features);

/// An f32 constant.
Value floats(const std::vector<double>& values, std::vector<int64_t> shape);
/// A list of floats that must have `count` entries.
std::vector<double> counted_numbers(const Call& call, std::string_view name, size_t count);
/// A list of floats as a matrix of `rows` rows, transposed so that features can be multiplied by it.
Value transposed_matrix(const Call& call, std::string_view name, int64_t rows);

/// In the order of TreeEnsemble's codes.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The attribute "post_transform".
Transform read_transform(const Call& call);
/// For scores of [rows, columns]. As in ONNX Runtime, only Probit changes a single column.
Value transform_scores(Builder& builder, const Value& scores, Transform transform);

/// How a binary classifier's one score gives that of the other class.
enum class Opposite : uint8_t { Negative, Complement };
/// Makes [rows, 2] of the second class's scores, [rows, 1]. Logistic and Probit have opposites of their own,
/// and a softmax is left out, as in ONNX Runtime.
Value binary_scores(Builder& builder, const Value& score, Transform transform, Opposite opposite);

/// The classes, as a vector of strings or of the integers in the attribute `integers_name`.
Value read_classes(const Call& call, std::string_view integers_name);
/// The class at each of some positions, [rows, 1], which may also be bools.
Value label_at(Builder& builder, const Value& classes, const Value& positions);
/// The first column with the highest score, as [rows, 1].
Value best_column(Builder& builder, const Value& scores);
Value exceeds(Builder& builder, const Value& scores, double limit);

}  // namespace ingot::frontend
