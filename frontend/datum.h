#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/ir/builder.h"

namespace ingot::frontend {

using graph::Builder;
using graph::Value;
using tir::Expr;
using tir::Shape;

/// An ONNX sequence. The graph IR has only tensors, so one is either a list known at compile time, which
/// costs nothing, or two tensors that hold all its items.
struct Sequence {
  bool is_packed() const { return static_cast<bool>(elements); }

  DType dtype = DType::F32;
  /// If it is not packed.
  std::vector<Value> items;
  /// The items' elements, one item after another.
  Value elements;
  /// i64[length, rank]: the items' shapes.
  Value shapes;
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

}  // namespace ingot::frontend
