#include "graph/ops/blocked.h"

#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/quantized.h"

namespace ingot::graph {
namespace {

using tir::Op;

bool is_signed(DType dtype) { return dtype == DType::I8 || dtype == DType::I4 || dtype == DType::I2; }
bool is_code(DType dtype) {
  return is_signed(dtype) || dtype == DType::U8 || dtype == DType::U4 || dtype == DType::U2;
}

/// What makes a code and its zero point unsigned.
int64_t offset_of(DType dtype) { return is_signed(dtype) ? int64_t{1} << (runtime::bits_of(dtype) - 1) : 0; }
Expr unsigned_byte(const Expr& code) { return tir::reinterpret(DType::U8, code) + offset_of(code.dtype()); }

/// A scale or zero point as a matrix, whose extents may be one.
struct Blocks {
  Value values;
  /// Zero if it is the same all along the axis.
  int64_t block = 0;
};

std::optional<Blocks> blocks_of(Builder& builder, const Value& parameter, size_t axis) {
  if (is_uniform(parameter, 2 - axis))
    return Blocks{reshape(builder, parameter, joined(Shape(2 - parameter.rank(), 1), parameter.shape()))};
  const Node* node = builder.producer(parameter);
  const RepeatBlocks* repeat = node != nullptr ? node->as<RepeatBlocks>() : nullptr;
  if (repeat == nullptr || parameter.rank() != 2 || repeat->axis != axis) return std::nullopt;
  return Blocks{node->inputs[0], repeat->block};
}

Value pack_words(Builder& builder, const Value& codes, const BlockFormat& format, int64_t blocks) {
  return builder.define("pack_words", {codes}, [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Shape shape{source->shape[0], blocks * format.words_in_block()};
    definition.output(definition.compute("words", shape, [&](const Indices& at) {
      Expr word = tir::constant(DType::U32, 0);
      for (int64_t field = 0; field < format.codes_in_word(); ++field) {
        const Expr position = at[1] * format.codes_in_word() + field;
        const Expr code =
            tir::if_else(position < source->shape[1], unsigned_byte(source({at[0], position})), 0);
        word = word | tir::apply(Op::ShiftLeft, {tir::cast(DType::U32, code), field * format.bits});
      }
      return word;
    }));
  })[0];
}

std::optional<BlockedMatrix> pack(Builder& builder, const Quantized& numbers, size_t axis) {
  const DType dtype = numbers.data.dtype();
  BlockedMatrix result{{runtime::bits_of(dtype)}, numbers.data.shape()[axis].integer()};
  BlockFormat& format = result.format;
  if (!numbers.zero_point) format.zero_point = offset_of(dtype);
  if (numbers.zero_point && numbers.zero_point->data && is_single(numbers.zero_point))
    format.zero_point = numbers.zero_point->data->integer_at(0) + offset_of(dtype);

  const std::optional<Blocks> scales = blocks_of(builder, numbers.scale, axis);
  const std::optional<Blocks> zero_points =
      format.zero_point ? scales : blocks_of(builder, numbers.zero_point, axis);
  if (!scales || !zero_points || scales->block != zero_points->block) return std::nullopt;
  const int64_t whole_row =
      tir::simplify(tir::ceil_div(result.row_length, format.codes_in_word())).integer() *
      format.codes_in_word();
  format.block = scales->block == 0 ? whole_row : std::min(scales->block, whole_row);
  if (format.block % format.codes_in_word() != 0) return std::nullopt;

  const int64_t blocks = (result.row_length + format.block - 1) / format.block;
  const auto as_rows = [&](const Value& value) { return transpose(builder, value, {1 - axis, axis}); };
  const auto for_each_block = [&](const Blocks& parameter) {
    return broadcast_to(builder, as_rows(parameter.values), {numbers.data.shape()[1 - axis], blocks});
  };
  result.parts = {pack_words(builder, as_rows(numbers.data), format, blocks), for_each_block(*scales)};
  if (!format.zero_point) {
    result.parts.push_back(map(builder, "unsigned", {for_each_block(*zero_points)},
                               [](const auto& x) { return unsigned_byte(x[0]); }));
  }
  return result;
}

}  // namespace

void RepeatBlocks::define(Definition& definition) const {
  Shape shape = definition.input(0)->shape;
  shape[axis] = extent;
  definition.output(definition.compute("repeat", shape, [&](Indices at) {
    at[axis] = tir::floor_div(at[axis], block);
    return definition.input(0)(at);
  }));
}

Expr BlockFormat::element(const Expr& position, const Expr& word, const Expr& scale,
                          const Expr& zero_point) const {
  const Expr shift = tir::cast(DType::U32, tir::floor_mod(position, codes_in_word()) * bits);
  const Expr code = tir::cast(DType::I32, tir::apply(Op::ShiftRight, {word, shift}) & ((1 << bits) - 1));
  return tir::cast(DType::F32, code - tir::cast(DType::I32, zero_point)) * tir::cast(DType::F32, scale);
}

std::optional<BlockedMatrix> as_blocked(Builder& builder, const Value& matrix, size_t axis) {
  const Node* node = builder.producer(matrix);
  if (node == nullptr || !matrix->is_constant || matrix.rank() != 2 ||
      tir::simplify(tir::product(matrix.shape())).is_integer(0)) {
    return std::nullopt;
  }
  if (const auto* swap = node->as<Transpose>())
    return as_blocked(builder, Value(node->inputs[0]), swap->permutation[axis]);
  const std::optional<Quantized> numbers = as_dequantize(builder, *node);
  if (!numbers || !is_code(numbers->data.dtype()) || numbers->data.shape() != matrix.shape())
    return std::nullopt;
  return pack(builder, *numbers, axis);
}

std::string NarrowMatMul::attributes() const {
  return format ? fmt::format("bits={}, block={}{}", format->bits, format->block,
                              may_round_left ? ", may_round_left" : "")
                : "narrow";
}

void NarrowMatMul::define(Definition& definition) const {
  const Buffer& left = definition.input(0);
  const Buffer& weights = definition.input(1);
  const auto weight = [&](const Expr& k, const Expr& column) {
    if (!format) return widen(weights({k, column}));
    const Indices block{column, tir::floor_div(k, format->block)};
    return format->element(k, weights({column, tir::floor_div(k, format->codes_in_word())}),
                           definition.input(2)(block),
                           format->zero_point ? Expr(*format->zero_point) : definition.input(3)(block));
  };
  const Shape shape = joined(batch_of(left->shape, 1), {weights->shape[format ? 0 : 1]});
  const Buffer sum = definition.reduce(
      "sum", shape, Reducer::Sum, {left->shape.back()}, [&](const Indices& at, const Indices& k) {
        return widen(left(joined(batch_of(at, 1), k))) * weight(k[0], at.back());
      });
  definition.output(
      definition.compute("matmul", shape, [&](const Indices& at) { return unwiden(left->dtype, sum(at)); }));
}

Value widen_rows(Builder& builder, const BlockedMatrix& matrix, DType dtype) {
  const auto define = [format = matrix.format, length = matrix.row_length, dtype](Definition& definition) {
    Shape shape = definition.input(0)->shape;
    shape.back() = length;
    definition.output(definition.compute("widen", shape, [&](const Indices& at) {
      const auto part = [&](size_t index, int64_t run) {
        Indices from = at;
        from.back() = tir::floor_div(at.back(), run);
        return definition.input(index)(from);
      };
      return tir::cast(dtype,
                       format.element(at.back(), part(0, format.codes_in_word()), part(1, format.block),
                                      format.zero_point ? Expr(*format.zero_point) : part(2, format.block)));
    }));
  };
  return builder.define("widen", matrix.parts, define)[0];
}

}  // namespace ingot::graph
