#pragma once

#include "graph/ir/builder.h"

namespace ingot::graph {

/// Any function of one element from each input. Inputs are aligned at their last dimensions, and an extent
/// that is the constant 1 is repeated.
struct Elementwise final : Operator {
  std::string name() const override { return label; }
  std::string attributes() const override;
  void define(Definition& definition) const override;
  /// Whether it is exactly `op` applied to its inputs, in order.
  bool is(tir::Op op) const;

  std::string label;
  /// One for each input.
  std::vector<tir::Var> arguments;
  Expr body;
};

using ElementFunction = std::function<Expr(const std::vector<Expr>&)>;

/// Applies `function` to inputs that broadcast as in NumPy, symbolic extents included. It is called once,
/// now.
Value map(Builder& builder, std::string label, std::vector<Value> inputs, const ElementFunction& function);
/// Applies one scalar operation.
Value apply(Builder& builder, tir::Op op, std::vector<Value> inputs);
/// A short float that this gives may be left in f32, as any other that a node computes.
Value cast(Builder& builder, const Value& input, DType dtype);
/// A cast that the model asks for. It rounds, unless by the model's own types it has nothing to round.
Value round_to(Builder& builder, const Value& input, DType dtype);
/// A tensor whose element is a function of its index and of sizes: zeros, a range, a triangular mask.
Value generate(Builder& builder, std::string label, Shape shape, std::function<Expr(const Indices&)> element);

/// The shape to which these broadcast. Where it cannot be told whether they do, each run checks it.
Shape broadcast_shapes(Builder& builder, const std::vector<Shape>& shapes);
/// Repeats `input` to a shape that `broadcast_shapes` gave for it.
Value broadcast_to(Builder& builder, const Value& input, const Shape& shape);
/// Repeats `input` only along those dimensions whose symbolic extent differs from that of `shape`, which
/// leaves the rest of the broadcast to `broadcast_indices`.
Value resolve_broadcast(Builder& builder, const Value& input, const Shape& shape);
/// The shape to which these broadcast, once each extent is either the result's or the constant 1.
Shape aligned_shape(const std::vector<Shape>& shapes);
/// The indices of the element of `input` that lands at `indices` when it is broadcast.
Indices broadcast_indices(const Shape& input, const Indices& indices);

}  // namespace ingot::graph
