#include "graph/ops/integer_product.h"

#include <algorithm>

#include "graph/ir/instructions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/reduction.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {
namespace {

using tir::Op;

int64_t elements_in_word(DType dtype) { return 4 / static_cast<int64_t>(runtime::size_of(dtype)); }

/// Joins neighbours along an axis into i32 words, the first lowest. The last word is filled up with zeros.
Value pack_words(Builder& builder, const Value& input, size_t axis) {
  return builder.define("pack_words", {input}, [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const int64_t count = elements_in_word(source->dtype);
    const int64_t bits = 32 / count;
    Shape shape = source->shape;
    shape[axis] = definition.size(tir::ceil_div(shape[axis], count));
    definition.output(definition.compute("words", shape, [&](const Indices& at) {
      Expr word;
      for (int64_t part = 0; part < count; ++part) {
        Indices from = at;
        from[axis] = at[axis] * count + part;
        const Expr element = tir::cast(DType::I32, source(from)) & ((int64_t{1} << bits) - 1);
        const Expr placed = tir::if_else(from[axis] < source->shape[axis],
                                         tir::apply(Op::ShiftLeft, {element, part * bits}), 0);
        word = word ? word | placed : placed;
      }
      return word;
    }));
  })[0];
}

/// The same along the last axis. Where that is whole words already, it costs nothing.
Value as_words(Builder& builder, const Value& input) {
  const int64_t count = elements_in_word(input.dtype());
  Shape shape = input.shape();
  if (input->is_constant || !tir::simplify(tir::floor_mod(shape.back(), count)).is_integer(0))
    return pack_words(builder, input, input.rank() - 1);
  shape.back() = tir::simplify(tir::floor_div(shape.back(), count));
  Value words(ValueInfo{.type = {DType::I32, std::move(shape)}});
  builder.append({std::make_shared<const View>(), {input}, {words}, builder.origins()});
  return words;
}

/// What differs between a matrix product and a convolution.
struct Product {
  /// The right operand's axes that are summed over. The first is the one that meets the left's last.
  std::vector<size_t> depth;
  /// The right operand's axis of columns.
  size_t columns;
  /// Gives a value that varies along the right operand's columns alone the shape to broadcast to the result.
  std::function<Value(const Value&)> by_column;
  /// Multiplies operands that are words already.
  std::function<Value(const Value& left, const Value& right, const Arithmetic&)> multiply;
  /// Whether zero points can be accounted for after the product, which lets it run on the bytes as they are.
  bool is_separable;
};

template <Op op>
Arithmetic dot_by() {
  return {[](const Expr& left, const Expr& right) { return tir::apply(op, {left, right}); }};
}

/// The fastest way to multiply four bytes by four that is exact for this right operand, if there is one.
std::optional<Arithmetic> byte_arithmetic(const Builder& builder, const Value& right,
                                          const tir::Target& target) {
  if (target.has("avx512vnni") || target.has("avxvnni")) return dot_by<Op::DotMixedBytes>();
  if (target.has("dotprod")) return dot_by<Op::DotBytes>();
  // The sums of pairs saturate at 16 bits, which 255 * (64 + 64) does not reach.
  if (!target.has("ssse3") || right.dtype() != DType::I8 || !lies_within(builder, right, -64, 64))
    return std::nullopt;
  return Arithmetic{[](const Expr& left, const Expr& weights) {
    constexpr int64_t kTwoOnes = 0x0001'0001;
    return tir::apply(Op::DotShorts, {tir::apply(Op::DotBytePairs, {left, weights}), kTwoOnes});
  }};
}

/// Any CPU can multiply two 16-bit integers by two exactly, and those have room for the zero points.
Value product_of_shorts(Builder& builder, const Product& product, const Quantized& left,
                        const Quantized& right) {
  const auto shorts = [&](const Quantized& numbers) {
    const Value wide = cast(builder, numbers.data, DType::I16);
    if (!numbers.zero_point) return wide;
    return apply(builder, Op::Sub, {wide, cast(builder, numbers.zero_point, DType::I16)});
  };
  const Value left_words = as_words(builder, shorts(left));
  return product.multiply(left_words, pack_words(builder, shorts(right), product.depth[0]),
                          dot_by<Op::DotShorts>());
}

/// Σ (a - z) b = Σ a b - z Σ b, where a convolution's padding counts as z. The last sum folds if b is
/// constant.
Value product_of_bytes(Builder& builder, const Product& product, const Value& left_words,
                       const Value& zero_point, const Value& right, Arithmetic arithmetic) {
  if (zero_point && zero_point.rank() == 0) {
    arithmetic.padding = map(builder, "padding", {zero_point}, [](const std::vector<Expr>& x) {
      constexpr int64_t kFourOnes = 0x0101'0101;
      return (tir::cast(DType::I32, x[0]) & 0xff) * kFourOnes;
    });
  }
  const Value total = product.multiply(left_words, pack_words(builder, right, product.depth[0]), arithmetic);
  if (!zero_point) return total;
  const Value sums =
      reduce(builder, cast(builder, right, DType::I32), Reduce::Kind::Sum, product.depth, true);
  return less_zero_point(builder, total, zero_point, product.by_column(sums));
}

Value integer_product(Builder& builder, const Product& product, const Quantized& given_left,
                      const Quantized& given_right, const tir::Target& target) {
  const std::optional<Arithmetic> arithmetic = byte_arithmetic(builder, given_right.data, target);
  if (!arithmetic || !product.is_separable)
    return product_of_shorts(builder, product, given_left, given_right);

  Quantized left = with_bytes(builder, given_left, left_bytes_of(target));
  const Quantized right = with_bytes(builder, given_right, DType::I8);
  if (left.zero_point && is_single(left.zero_point)) left.zero_point = reshape(builder, left.zero_point, {});
  const Value words = as_words(builder, left.data);
  const auto times = [&](const Value& bytes) {
    return product_of_bytes(builder, product, words, left.zero_point, bytes, *arithmetic);
  };
  if (!right.zero_point) return times(right.data);
  // The right's zero point takes the sum of each row of the left: its product with a column of ones.
  Shape column = right.data.shape();
  column[product.columns] = 1;
  const Value row_sums =
      times(generate(builder, "ones", column, [](const Indices&) { return tir::constant(DType::I8, 1); }));
  return less_zero_point(builder, times(right.data), product.by_column(right.zero_point), row_sums);
}

}  // namespace

Value integer_matmul(Builder& builder, const Quantized& left, const Quantized& right,
                     const tir::Target& target, tir::Knobs& knobs) {
  const size_t rank = right.data.rank();
  const Product product{.depth = {rank - 2},
                        .columns = rank - 1,
                        .by_column = [](const Value& value) { return value; },
                        .multiply =
                            [&](const Value& a, const Value& b, const Arithmetic& arithmetic) {
                              return packed_matmul(builder, a, b, target, knobs, arithmetic);
                            },
                        .is_separable = is_uniform(left.zero_point, 1) && is_uniform(right.zero_point, 2)};
  return integer_product(builder, product, left, right, target);
}

Value integer_conv(Builder& builder, const Conv& conv, const Quantized& input, const Quantized& weight,
                   const tir::Target& target, tir::Knobs& knobs) {
  const size_t rank = weight.data.rank();
  const Product product{
      .depth = filter_axes(weight.data.shape()),
      .columns = 0,
      .by_column = [&](const Value& value) { return reshape(builder, value, {tir::product(value.shape())}); },
      .multiply =
          [&](const Value& image, const Value& filters, const Arithmetic& arithmetic) {
            return packed_conv(builder, conv, image, filters, target, knobs, false, arithmetic);
          },
      .is_separable = is_single(input.zero_point) && varies_only_along(weight.zero_point, rank) &&
                      (conv.groups == 1 || (!weight.zero_point && weight.data.dtype() == DType::I8))};
  return integer_product(builder, product, input, weight, target);
}

bool suits_integer_conv(const Conv& conv, const Shape& weight) {
  // A word must not span two groups.
  return static_shape(weight) && (conv.groups == 1 || weight[1].integer() % elements_in_word(DType::I8) == 0);
}

DType left_bytes_of(const tir::Target& target) { return target.has("dotprod") ? DType::I8 : DType::U8; }

}  // namespace ingot::graph
