#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "tir/ir/expr.h"

namespace ingot::graph {

using tir::Expr;
using tir::Shape;

struct TensorType {
  bool operator==(const TensorType&) const = default;

  DType dtype = DType::F32;
  /// Simplified expressions of size variables.
  Shape shape;
};

/// Such as "f32[batch, 384]".
std::string to_string(const TensorType& type);
/// The extents, if none is symbolic.
std::optional<std::vector<int64_t>> static_shape(const Shape& shape);
Shape to_shape(const std::vector<int64_t>& extents);
/// Throws Error if the constant extents multiply to more than tir::kLargestSize. Every buffer passes this, so
/// sums and products of their sizes have room in an int64.
void check_size(const TensorType& type);

/// An integer as a formula of sizes, which is worked out in 64 bits.
struct SizeFormula {
  Expr value;
  /// The steps on the way that the model takes in 32 bits. The formula is right only if none of them wraps.
  std::vector<Expr> narrow_steps;
};

struct ValueInfo {
  TensorType type;
  /// For people. Only a parameter's must be unique.
  std::string name;
  /// The elements of a constant, which no node produces.
  std::optional<Tensor> data;
  /// The elements of a small integer or bool tensor that depends on sizes alone, such as a shape.
  std::optional<std::vector<Expr>> elements;
  /// In place of those, where they may have wrapped. Kernels compute the value like any other, but
  /// `Builder::elements` can still make a shape of it.
  std::optional<std::vector<SizeFormula>> unwrapped_elements;
  /// Whether it has data, or will have once constants are folded.
  bool is_constant = false;
};

/// A tensor in a graph, told apart by identity. It does not point at its producer, so that a long chain
/// of nodes is not also a long chain of destructors.
class Value {
 public:
  Value() = default;
  explicit Value(ValueInfo info) : info_(std::make_shared<const ValueInfo>(std::move(info))) {}

  explicit operator bool() const { return info_ != nullptr; }
  bool operator==(const Value&) const = default;
  const ValueInfo* operator->() const { return info_.get(); }
  const ValueInfo* get() const { return info_.get(); }

  const TensorType& type() const { return info_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  size_t rank() const { return shape().size(); }

 private:
  std::shared_ptr<const ValueInfo> info_;
};

/// A constant.
Value constant(Tensor data, std::string name = "");
/// A constant of rank zero.
Value scalar(DType dtype, double value);
/// The elements as expressions, if the value is a constant or depends on sizes alone.
std::optional<std::vector<Expr>> known_elements(const Value& value);

/// The ONNX node that something came from.
struct Origin {
  bool operator==(const Origin&) const = default;

  std::string name;
  std::string op_type;
  int opset = 0;
};
using Origins = std::vector<Origin>;

/// Such as `node "/encoder/conv3" (Conv, opset 17)`.
std::string to_string(const Origin& origin);
/// Adds those of `more` that are new. It reads both lists, so gather many short ones before merging them.
void merge(Origins& origins, const Origins& more);

class Operator;
struct Leeway;
struct OnnxTensor;

struct Node {
  std::shared_ptr<const Operator> op;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  Origins origins;
  /// The model's tensors that its outputs hold, if the import was asked to track them.
  std::vector<std::shared_ptr<const OnnxTensor>> tensors;
  /// If set, the operator is defined on inputs of these dtypes, and does not round: see rounding.h.
  std::optional<std::vector<DType>> stated_dtypes;
  /// Null unless it may be computed with less precision.
  std::shared_ptr<const Leeway> leeway;

  /// The operator if it is of this class, else null.
  template <typename Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(op.get());
  }
};

struct Result {
  std::string name;
  Value value;
};

struct Function {
  std::string name = "main";
  /// Each extent of a parameter is a constant or a size variable.
  std::vector<Value> parameters;
  /// Every node comes after the producers of its inputs, and after the nodes that bind the sizes it uses.
  std::vector<Node> nodes;
  std::vector<Result> results;
};

/// The text form, which is for reading only.
std::string to_string(const Function& function);

/// Checks the order of the nodes, and that their outputs have the types that their operators give.
/// A failure is a bug in a pass.
void verify(const Function& function);

}  // namespace ingot::graph

template <>
struct std::hash<ingot::graph::Value> {
  size_t operator()(const ingot::graph::Value& value) const { return std::hash<const void*>()(value.get()); }
};
