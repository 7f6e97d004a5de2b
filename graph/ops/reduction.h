#pragma once

#include "graph/ir/builder.h"

namespace ingot::graph {

/// Combines the elements along some axes, which stay in the result with extent one.
struct Reduce final : Operator {
  enum class Kind : uint8_t { Sum, Mean, Product, Min, Max };

  Reduce(Kind kind, std::vector<size_t> axes) : kind(kind), axes(std::move(axes)) {}
  std::string name() const override;
  std::string attributes() const override;
  void define(Definition& definition) const override;

  Kind kind;
  /// Ascending.
  std::vector<size_t> axes;
};

/// Softmax, or its logarithm, over the last dimension.
struct Softmax final : Operator {
  explicit Softmax(bool is_log) : is_log(is_log) {}
  std::string name() const override { return is_log ? "log_softmax" : "softmax"; }
  void define(Definition& definition) const override;

  /// Its stages, on any buffer.
  Buffer stages(Definition& definition, const Buffer& input) const;

  bool is_log;
};

/// `(x - mean) / sqrt(variance + epsilon)` over the last dimension; or, not centred, the root-mean-square
/// norm. A scale and a bias are separate nodes, which fusion joins to it.
struct Normalize final : Operator {
  Normalize(double epsilon, bool is_centred) : epsilon(epsilon), is_centred(is_centred) {}
  std::string name() const override { return is_centred ? "layer_norm" : "rms_norm"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  double epsilon;
  bool is_centred;
};

Value reduce(Builder& builder, const Value& input, Reduce::Kind kind, std::vector<size_t> axes,
             bool keep_dims);
Value softmax(Builder& builder, const Value& input, size_t axis, bool is_log = false);
/// Normalises over all dimensions from `first_axis` on.
Value normalize(Builder& builder, const Value& input, size_t first_axis, double epsilon,
                bool is_centred = true);

}  // namespace ingot::graph
