#include "plan/layout/words.h"

#include <numeric>
#include <set>

#include "graph/ir/instructions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduction.h"
#include "graph/passes/rewriter.h"
#include "plan/vocabulary.h"
#include "tir/target/instructions.h"

namespace ingot::plan {
namespace {

using graph::Conv;
using graph::Quantized;

/// Joins neighbours along an axis into i32 words, the first lowest. The last word is filled up with zeros.
Value pack_words(Builder& builder, const Value& input, size_t axis) {
  return builder.define("pack_words", {input}, [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const int64_t count = elements_in_word(source->dtype);
    Shape shape = source->shape;
    shape[axis] = definition.size(ceil_div(shape[axis], count));
    definition.output(definition.compute("words", shape, [&](const Indices& at) {
      return join_in_word(source->dtype, [&](int64_t part) {
        Indices from = at;
        from[axis] = at[axis] * count + part;
        return if_else(from[axis] < source->shape[axis], cast(DType::I32, source(from)), 0);
      });
    }));
  })[0];
}

/// The same along the last axis. Where that is whole words already, it costs nothing.
Value as_words(Builder& builder, const Value& input) {
  const int64_t count = elements_in_word(input.dtype());
  Shape shape = input.shape();
  if (input->is_constant || !simplify(floor_mod(shape.back(), count)).is_integer(0))
    return pack_words(builder, input, input.rank() - 1);
  shape.back() = simplify(floor_div(shape.back(), count));
  Value words(graph::ValueInfo{.type = {DType::I32, std::move(shape)}});
  builder.append({std::make_shared<const graph::View>(), {input}, {words}, builder.origins()});
  return words;
}

/// One product or convolution of bytes.
class ByteProduct {
 public:
  ByteProduct(Builder& builder, const Node& node) : builder_(builder), conv_(node.as<Conv>()) {
    const size_t rank = node.inputs[1].rank();
    columns_ = conv_ != nullptr ? 0 : rank - 1;
    depth_.resize(conv_ != nullptr ? rank - 1 : 1);
    std::iota(depth_.begin(), depth_.end(), conv_ != nullptr ? 1 : rank - 2);
  }

  /// Null if the target has no better way than to multiply the centred numbers.
  Value encode(const Quantized& left, const Quantized& right, const Target& target) {
    if (const std::optional<MatrixInstruction> instruction = choose_instruction(left, right, target)) {
      const Quantized rows = with_bytes(builder_, left, instruction->left);
      const Quantized weights = with_bytes(builder_, right, instruction->right);
      if (are_separable(rows.zero_point, weights.zero_point))
        return with_zero_points_after(*instruction, rows, weights);
    }
    if (target.gpu) return {};
    // Any CPU can multiply two 16-bit integers by two exactly, and those have room for the zero points.
    const auto shorts = [&](const Quantized& numbers) {
      const Value wide = cast(builder_, numbers.data, DType::I16);
      return numbers.zero_point
                 ? apply(builder_, Op::Sub, {wide, cast(builder_, numbers.zero_point, DType::I16)})
                 : wide;
    };
    const Value left_words = as_words(builder_, shorts(left));
    return multiply(Op::DotShorts, left_words, pack_words(builder_, shorts(right), depth_.front()), {});
  }

 private:
  /// The best one that is exact for these operands. Among equals, one that takes them as they are.
  std::optional<MatrixInstruction> choose_instruction(const Quantized& left, const Quantized& right,
                                                      const Target& target) const {
    std::optional<MatrixInstruction> best;
    for (const MatrixInstruction& row : instructions_of(target)) {
      const bool is_exact = row.largest_right == 0 ||
                            (right.data.dtype() == row.right &&
                             lies_within(builder_, right.data, -row.largest_right, row.largest_right));
      if (!graph::is_byte(row.left) || row.rows != 1 || !is_exact) continue;
      const bool takes_them = row.left == left.data.dtype() && row.right == right.data.dtype();
      if (!best || (takes_them && row.op == best->op)) best = row;
    }
    return best;
  }

  /// Whether the zero points are the same all along the depth, and so can be taken out of the sum.
  bool are_separable(const Value& left, const Value& right) const {
    if (conv_ == nullptr) return is_uniform(left, 1) && is_uniform(right, 2);
    return is_single(left) && (conv_->groups == 1 ? varies_only_along(right, depth_.size() + 1) : !right);
  }

  /// Σ (a - y)(b - z) = (Σ a b - y Σ b) - z Σ (a - y), where a convolution's padding counts as y. The last
  /// sum is the product with a column of ones, and Σ b folds if b is constant.
  Value with_zero_points_after(const MatrixInstruction& instruction, Quantized left, const Quantized& right) {
    if (left.zero_point && is_single(left.zero_point))
      left.zero_point = reshape(builder_, left.zero_point, {});
    const bool in_words = instruction.takes_words();
    const Value rows = in_words ? as_words(builder_, left.data) : left.data;
    Value padding = conv_ != nullptr ? left.zero_point : Value();
    if (padding && in_words) {
      constexpr int64_t kFourOnes = 0x0101'0101;
      padding = map(builder_, "padding", {padding},
                    [](const std::vector<Expr>& x) { return (cast(DType::I32, x[0]) & 0xff) * kFourOnes; });
    }
    const auto centred_times = [&](const Value& bytes) {
      const Value total = multiply(instruction.op, rows,
                                   in_words ? pack_words(builder_, bytes, depth_.front()) : bytes, padding);
      if (!left.zero_point) return total;
      const Value sums =
          reduce(builder_, cast(builder_, bytes, DType::I32), graph::Reduce::Kind::Sum, depth_, true);
      return less_zero_point(builder_, total, left.zero_point, by_column(sums));
    };
    if (!right.zero_point) return centred_times(right.data);
    Shape column = right.data.shape();
    column[columns_] = 1;
    const Value row_sums =
        centred_times(generate(builder_, "ones", column,
                               [dtype = instruction.right](const Indices&) { return constant(dtype, 1); }));
    return less_zero_point(builder_, centred_times(right.data), by_column(right.zero_point), row_sums);
  }

  Value multiply(Op op, const Value& left, const Value& right, const Value& padding) {
    const auto emit = [&](auto product) {
      product.multiply = std::bind_front(multiply_by, op);
      return builder_.emit(std::move(product),
                           padding ? std::vector{left, right, padding} : std::vector{left, right});
    };
    return conv_ != nullptr ? emit(*conv_) : emit(graph::MatMul());
  }

  /// Gives a value that varies along the right operand's columns alone the shape to broadcast to the result.
  Value by_column(const Value& value) {
    return conv_ != nullptr ? reshape(builder_, value, {product(value.shape())}) : value;
  }

  Builder& builder_;
  const Conv* conv_;
  /// The right operand's axes that are summed over. The first is the one that meets the left's last.
  std::vector<size_t> depth_;
  size_t columns_;
};

/// Dot products, and a row by an operand that would have to be packed for it alone, gain nothing.
bool is_worth_encoding(const Node& node) {
  const Value& right = node.inputs[1];
  if (simplify(product(right.shape())).is_integer(0)) return false;
  if (const auto* conv = node.as<Conv>()) return suits_bytes(*conv, right.shape());
  return node.as<graph::MatMul>() && !right.shape().back().is_integer(1) &&
         (right->is_constant || !rows_of(node.inputs[0].shape()).is_integer(1));
}

}  // namespace

Expr join_in_word(DType dtype, const std::function<Expr(int64_t part)>& element) {
  const int64_t bits = 8 * bytes_of(dtype);
  Expr word;
  for (int64_t part = 0; part < elements_in_word(dtype); ++part) {
    const Expr placed =
        apply(Op::ShiftLeft, {cast(DType::I32, element(part)) & ((int64_t{1} << bits) - 1), part * bits});
    word = word ? word | placed : placed;
  }
  return word;
}

Expr multiply_by(Op op, const Expr& left, const Expr& right) {
  constexpr int64_t kTwoOnes = 0x0001'0001;
  if (!is_dot_product(op)) return cast(DType::I32, left) * cast(DType::I32, right);
  const Expr dot = apply(op, {left, right});
  return op == Op::DotBytePairs ? apply(Op::DotShorts, {dot, kTwoOnes}) : dot;
}

graph::Function encode_bytes(const graph::Function& function, const Target& target) {
  return graph::Rewriter::run(function, [&](graph::Rewriter& rewriter, const Node& node) {
    const auto bytes = node.as<graph::Product>() && is_worth_encoding(node)
                           ? byte_operands(rewriter.builder, node)
                           : std::nullopt;
    return bytes ? ByteProduct(rewriter.builder, node).encode(bytes->first, bytes->second, target) : Value();
  });
}

std::optional<DType> left_bytes_of(const Target& target) {
  std::set<DType> taken;
  for (const MatrixInstruction& row : instructions_of(target)) {
    if (graph::is_byte(row.left)) taken.insert(row.left);
  }
  return taken.size() == 1 ? std::optional(*taken.begin()) : std::nullopt;
}

}  // namespace ingot::plan
