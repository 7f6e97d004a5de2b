#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/control/outline.h"
#include "frontend/faults.h"
#include "graph/ir/builder.h"
#include "graph/ir/open_rank.h"

namespace ingot::frontend {

using graph::Builder;
using graph::ShapeCase;
using graph::Value;
using tir::Expr;
using tir::Shape;

/// An ONNX sequence. The graph IR has only tensors, so one is either a list known at compile time, which
/// costs nothing, or is packed into two tensors.
struct Sequence {
  /// The largest rank of a packed item.
  static constexpr int64_t kWidth = 8;

  bool is_packed() const { return static_cast<bool>(elements); }
  Expr length() const { return is_packed() ? shapes.shape()[0] : static_cast<int64_t>(items.size()); }

  DType dtype = DType::F32;
  /// If it is not packed.
  std::vector<Value> items;
  /// The items' elements, one item after another.
  Value elements;
  /// i64[length, kWidth]: each item's shape, followed by -1s.
  Value shapes;
  /// What is known of the items of a packed sequence.
  Outline outline;
};

/// What a name in an ONNX graph stands for: a tensor or a sequence, either of which may be optional.
/// A datum with neither is an omitted operand.
struct Datum {
  Datum() = default;
  Datum(Value tensor) : tensor(std::move(tensor)) {}
  Datum(Sequence sequence) : sequence(std::move(sequence)) {}
  explicit operator bool() const { return tensor || sequence; }
  DType dtype() const { return sequence ? sequence->dtype : tensor.dtype(); }

  Value tensor;
  /// Empty unless the tensor's rank depends on the run. Then exactly one of these holds, each has another
  /// rank, and `tensor` has the elements in any shape. `convert_nodes` sees to it that no operand of a node
  /// has any.
  std::vector<ShapeCase> cases;
  std::optional<Sequence> sequence;
  /// For an optional, a bool scalar. Where it is false, the contents mean nothing.
  Value is_present;
  /// For a map, its keys as a vector. `tensor` then has its values: a vector too, or for a sequence of maps
  /// with the same keys a row for each.
  Value keys;
};

/// Its type, such as "f32[batch, 384]" or "sequence<f32>".
std::string to_string(const Datum& datum);

/// Throws Error if a packed sequence has no room for the shape of such an item.
size_t checked_item_rank(size_t rank);
Sequence pack(Builder& builder, const Sequence& sequence);
/// A packed sequence of one tensor.
Sequence pack_item(Builder& builder, const Datum& item);

// Tensors whose rank may depend on the run.

/// The datum with other cases, less those that the builder can rule out. If one is left, that is its shape.
Datum with_cases(Builder& builder, Datum datum, const std::vector<ShapeCase>& cases);
inline Datum shaped(Builder& builder, const Value& elements, const std::vector<ShapeCase>& cases) {
  return with_cases(builder, elements, cases);
}
/// A tensor of one rank has one, which always holds.
std::vector<ShapeCase> cases_of(const Datum& datum);
std::vector<Expr> conditions_of(const std::vector<ShapeCase>& cases);
/// A case for each rank of an outline, whose unknown extents are taken from `extents`.
std::vector<ShapeCase> cases_within(const Outline& outline, const Expr& rank, const Shape& extents);
/// That of a tensor, or of a sequence's items.
Outline outline_of(const Datum& datum);
Expr rank_of(const Datum& datum);
/// The extents, followed by `filler` up to `width`.
Shape padded_shape(const Datum& datum, size_t width, int64_t filler);
/// As a vector.
Value elements_of(Builder& builder, const Datum& datum);

}  // namespace ingot::frontend
