#include "plan/algorithms/offload_products.h"

#include "graph/ops/activations.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/passes/rewriter.h"
#include "plan/algorithms/cublas_product.h"
#include "tir/arith/estimate.h"

namespace ingot::plan {
namespace {

using Activation = runtime::cuda::Product::Activation;

/// Below these, a product takes little longer than a launch, so a fused epilogue is worth more than cuBLAS.
constexpr double kFewestMultiplications = 1 << 20;
constexpr int64_t kNarrowestSide = 32;

Expr count(const Shape& shape) { return tir::simplify(tir::product(shape)); }

bool is_large(const std::vector<Expr>& sizes) {
  double multiplications = 1;
  for (const Expr& size : sizes) multiplications *= static_cast<double>(tir::ample_estimate(size));
  // A depth that is not a constant could be zero, and cuBLASLt does not say what it does then.
  const Expr& depth = sizes[3];
  return multiplications >= kFewestMultiplications && tir::ample_estimate(sizes[2]) >= kNarrowestSide &&
         depth.is_integer() && depth.integer() >= kNarrowestSide;
}

/// A ReLU is left to a generated kernel, since cuBLAS's may turn a NaN into 0.
Activation activation_of(const Node& node) {
  const auto* map = node.as<graph::Elementwise>();
  if (map == nullptr || map->arguments.size() != 1) return Activation::None;
  const Expr& x = map->arguments[0];
  const Expr gelu = tir::cast(x.dtype(), graph::gelu_tanh(widen(x)));
  return tir::simplify(map->body) == tir::simplify(gelu) ? Activation::GeluTanh : Activation::None;
}

class Offloader {
 public:
  explicit Offloader(const tir::Gpu& gpu) : gpu_(gpu) {}

  Value operator()(graph::Rewriter& rewriter, const Node& node) {
    std::optional<CublasProduct> product =
        node.as<graph::MatMul>() ? start(rewriter, node) : extend(rewriter, node);
    if (!product) return {};
    Value result = call_cublas(rewriter.builder, *product);
    offloaded_[result] = std::move(*product);
    return result;
  }

 private:
  std::optional<CublasProduct> start(graph::Rewriter& rewriter, const Node& node) const {
    const Value& result = node.outputs[0];
    const DType dtype = result.dtype();
    if (!is_float(dtype) || result->is_constant || (dtype == DType::BF16 && gpu_.mma_depth(dtype) == 0))
      return std::nullopt;
    const Shape& left = node.inputs[0].shape();
    const Expr left_batch = count(batch_of(left));
    const Expr right_batch = count(batch_of(node.inputs[1].shape()));
    const Expr batch = count(batch_of(result.shape()));
    const Expr& rows = rows_of(left);
    // Where all the matrices on the left meet the same one on the right, they are one tall matrix.
    const bool is_tall = right_batch.is_integer(1);
    if (!is_tall && (left_batch != batch || right_batch != batch)) return std::nullopt;

    CublasProduct product{
        {dtype, dtype == DType::F32 && gpu_.allow_tf32},
        node.inputs,
        {is_tall ? 1 : batch, is_tall ? count({batch, rows}) : rows, result.shape().back(), left.back()},
        result.shape()};
    if (!is_large(product.sizes)) return std::nullopt;
    if (!is_tall || batch.is_integer(1))
      product.kind.transposes_left = take_transpose(rewriter, product.inputs[0]);
    product.kind.transposes_right = take_transpose(rewriter, product.inputs[1]);
    return product;
  }

  /// If the operand is another with its last two dimensions swapped, replaces it with that.
  static bool take_transpose(graph::Rewriter& rewriter, Value& operand) {
    const std::optional<Node> node = rewriter.match<graph::Transpose>(operand);
    graph::Permutation swap = graph::identity_permutation(operand.rank());
    std::swap(swap[swap.size() - 2], swap.back());
    if (!node || node->as<graph::Transpose>()->permutation != swap) return false;
    rewriter.builder.add_origins(node->origins);
    operand = node->inputs[0];
    return true;
  }

  /// A product that also does the work of `node`, which is its only user.
  std::optional<CublasProduct> extend(graph::Rewriter& rewriter, const Node& node) const {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto found = offloaded_.find(node.inputs[i]);
      if (found == offloaded_.end() || rewriter.uses(node.inputs[i]) != 1) continue;
      CublasProduct product = found->second;
      if (product.kind.activation != Activation::None || node.outputs[0].type() != node.inputs[i].type())
        continue;
      if (!(is(node, tir::Op::Add) ? take_sum(product, node.inputs[1 - i]) : take_activation(product, node)))
        continue;
      rewriter.absorb(*rewriter.builder.producer(node.inputs[i]));
      return product;
    }
    return std::nullopt;
  }

  /// Epilogues are kept to where cuBLASLt's support for them is widest.
  static bool takes_epilogue(const CublasProduct& product) {
    return product.kind.dtype != DType::F64 && product.sizes[0].is_integer(1);
  }

  static bool take_sum(CublasProduct& product, const Value& other) {
    const Expr& columns = product.result_shape.back();
    const bool is_row =
        other.rank() > 0 && other.shape().back() == columns && count(other.shape()) == columns;
    if (is_row && !product.kind.has_bias && takes_epilogue(product)) {
      product.inputs.insert(product.inputs.begin() + 2, other);
      product.kind.has_bias = true;
    } else if (other.shape() == product.result_shape && !product.kind.has_addend) {
      product.inputs.push_back(other);
      product.kind.has_addend = true;
    } else {
      return false;
    }
    return true;
  }

  static bool take_activation(CublasProduct& product, const Node& node) {
    product.kind.activation = activation_of(node);
    return product.kind.activation != Activation::None && takes_epilogue(product);
  }

  tir::Gpu gpu_;
  std::unordered_map<Value, CublasProduct> offloaded_;
};

}  // namespace

graph::Function offload_products(const graph::Function& function, const tir::Target& target) {
  return target.gpu ? graph::Rewriter::run(function, Offloader(*target.gpu)) : function;
}

}  // namespace ingot::plan
