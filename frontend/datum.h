#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/builder.h"

namespace ingot::frontend {

using graph::Builder;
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
  /// The rank that an item taken from a packed sequence is expected to have. Each run checks it.
  std::optional<size_t> rank;
};

/// What a name in an ONNX graph stands for: a tensor or a sequence, either of which may be optional.
/// A datum with neither is an omitted operand.
struct Datum {
  Datum() = default;
  Datum(Value tensor) : tensor(std::move(tensor)) {}
  Datum(Sequence sequence) : sequence(std::move(sequence)) {}
  explicit operator bool() const { return tensor || sequence; }

  Value tensor;
  std::optional<Sequence> sequence;
  /// For an optional, a bool scalar. Where it is false, the contents mean nothing.
  Value is_present;
};

/// Its type, such as "f32[batch, 384]" or "sequence<f32>".
std::string to_string(const Datum& datum);

/// Throws Error if a packed sequence has no room for the shape of such an item.
size_t checked_item_rank(size_t rank);
Sequence pack(Builder& builder, const Sequence& sequence);

/// The tensors that make up some data, which is how they cross the border of a graph: for each, its tensor or
/// its elements and shapes, then whether it is present.
std::vector<Value> flatten(Builder& builder, const std::vector<Datum>& data);
/// Data of the same kinds as `models`, from the first tensors of such a list.
std::vector<Datum> unflatten(std::vector<Datum> models, std::span<const Value> tensors);

}  // namespace ingot::frontend
