#pragma once

// Operators that move elements without computing on them. Axes are never negative here.

#include "graph/ir/builder.h"

namespace ingot::graph {

/// Dimension i of the result is dimension `permutation[i]` of the input.
using Permutation = std::vector<size_t>;

Permutation identity_permutation(size_t rank);
Permutation inverse(const Permutation& permutation);
/// From [N, C, spatial...] to [N, spatial..., C].
Permutation channels_last(size_t rank);

template <typename T>
std::vector<T> permute(const std::vector<T>& items, const Permutation& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const size_t source : permutation) result.push_back(items[source]);
  return result;
}

/// One list of extents or indices after another.
inline Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Where the element at `indices` of shape `from` lies under shape `to`.
Indices reshape_indices(const Indices& indices, const Shape& from, const Shape& to);

struct Reshape final : Operator {
  explicit Reshape(Shape shape) : shape(std::move(shape)) {}
  std::string name() const override { return "reshape"; }
  void define(Definition& definition) const override;

  Shape shape;
};

struct Transpose final : Operator {
  explicit Transpose(Permutation permutation) : permutation(std::move(permutation)) {}
  std::string name() const override { return "transpose"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  Permutation permutation;
};

/// `result[i] = input[start + i * step]` on every dimension. The caller keeps that within bounds.
struct Slice final : Operator {
  struct Range {
    Expr start;
    Expr extent;
    Expr step = 1;
  };

  explicit Slice(std::vector<Range> ranges) : ranges(std::move(ranges)) {}
  std::string name() const override { return "slice"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  std::vector<Range> ranges;
};

struct Concat final : Operator {
  explicit Concat(size_t axis) : axis(axis) {}
  std::string name() const override { return "concat"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  size_t axis;
};

enum class PadMode : uint8_t { Constant, Edge, Reflect, Wrap };

/// Throws Error for a constant amount of padding that arithmetic on extents has no room for.
void check_pad(const Expr& amount);

/// Adds cells around every dimension, or with negative amounts removes them. The second input is the
/// scalar that PadMode::Constant fills with.
struct Pad final : Operator {
  Pad(Shape before, Shape after, PadMode mode)
      : before(std::move(before)), after(std::move(after)), mode(mode) {}
  std::string name() const override { return "pad"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  Shape before;
  Shape after;
  PadMode mode;
};

/// Replaces dimension `axis` of the first input with the dimensions of the second, which holds indices.
/// A negative index counts from the end, and one out of range fails the run.
struct Gather final : Operator {
  /// Where the indices come from. The compiler's own need no check.
  enum class Source : uint8_t { Model, Compiler };

  explicit Gather(size_t axis, Source source = Source::Model) : axis(axis), source(source) {}
  std::string name() const override { return "gather"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  size_t axis;
  Source source;
};

/// The shape has no wildcards: see the frontend for ONNX's 0 and -1.
Value reshape(Builder& builder, const Value& input, const Shape& shape);
Value transpose(Builder& builder, const Value& input, const Permutation& permutation);
Value slice(Builder& builder, const Value& input, std::vector<Slice::Range> ranges);
/// Slices one dimension.
Value slice(Builder& builder, const Value& input, size_t axis, const Slice::Range& range);
/// Joins very many inputs in stages.
Value concat(Builder& builder, const std::vector<Value>& inputs, size_t axis);
Value pad(Builder& builder, const Value& input, Shape before, Shape after, PadMode mode, const Value& fill);
Value gather(Builder& builder, const Value& input, const Value& indices, size_t axis);

}  // namespace ingot::graph
