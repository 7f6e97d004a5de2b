// ONNX Runtime's operators on weights that are quantized in blocks. Each becomes a dequantization and then
// the plain operator, as the standard would write it. A later pass keeps the weights narrow.

#include <array>

#include "frontend/operators/neural/quantization.h"
#include "graph/ops/blocked.h"

namespace ingot::frontend {
namespace {

DType code_dtype(const Call& call) {
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw Error("bits must be 2, 4 or 8, not {}", bits);
  return bits == 2 ? DType::U2 : bits == 4 ? DType::U4 : DType::U8;
}

int64_t codes_in_byte(DType dtype) { return 8 / bits_of(dtype); }

/// The first `length` codes of each row of bytes, the lowest bits first.
Value unpack(Builder& builder, const Value& bytes, DType dtype, const Expr& length) {
  if (bytes.dtype() != DType::U8) throw Error("packed codes must be u8, not {}", name_of(bytes.dtype()));
  const size_t last = bytes.rank() - 1;
  const Shape shape = replaced(bytes.shape(), last, length);
  return compute(builder, "unpack", {bytes}, shape, [=](Definition& definition, const Indices& i) {
    const Expr byte = definition.input(0)(replaced(i, last, floor_div(i[last], codes_in_byte(dtype))));
    const Expr shift = cast(DType::U8, floor_mod(i[last], codes_in_byte(dtype)) * bits_of(dtype));
    return reinterpret(dtype, tir::apply(Op::ShiftRight, {byte, shift}) & ((1 << bits_of(dtype)) - 1));
  });
}

/// The zero point of packed codes that come with none.
Value middle_code(DType dtype) {
  const Tensor code = Tensor::zeros(dtype, {});
  *static_cast<uint8_t*>(code.data()) = 1 << (bits_of(dtype) - 1);
  return graph::constant(code);
}

/// Older quantizers write these inputs flat.
Value as_matrix(Builder& builder, const Value& input, const Shape& shape, std::string_view what) {
  builder.require(equal(volume(input.shape()), volume(shape)),
                  fmt::format("{} have {{}} elements, but must have {{}}", what),
                  {volume(input.shape()), volume(shape)});
  return reshape(builder, input, shape);
}

/// [N, K].
Value nbits_weights(const Call& call, DType dtype) {
  Builder& builder = call.builder;
  const DType code = code_dtype(call);
  const Expr depth = call.positive("K");
  const Expr columns = call.positive("N");
  const int64_t block = call.positive("block_size");
  if (block % codes_in_byte(code) != 0) throw Error("a block of {} codes does not fill whole bytes", block);
  const Expr blocks = simplify(ceil_div(depth, block));
  const auto spread = [&](const Value& parameter) {
    if (!call.has_input(4)) return builder.emit(graph::RepeatBlocks(1, block, depth), {parameter});
    return gather(builder, parameter, slice(builder, call.input(4, 1, 1), 0, {0, depth}), 1);
  };
  if (call.has_input(4))
    builder.require(call.input(4, 1, 1).shape()[0] >= depth, "g_idx is shorter than K, which is {}", {depth});

  const Value bytes =
      as_matrix(builder, call.input(1), {columns, blocks * (block / codes_in_byte(code))}, "the weights");
  const Value codes = unpack(builder, bytes, code, depth);
  const Value scales = spread(as_matrix(builder, call.input(2), {columns, blocks}, "the scales"));
  if (!call.has_input(3)) return dequantized(builder, codes, scales, middle_code(code), dtype);
  if (is_float(call.input(3).dtype())) {
    const Value zero_points = spread(as_matrix(builder, call.input(3), {columns, blocks}, "the zero points"));
    return map(builder, "dequantize_real", {codes, zero_points, scales}, [&](const auto& x) {
      return cast(dtype, (convert(DType::F32, x[0]) - cast(DType::F32, x[1])) * cast(DType::F32, x[2]));
    });
  }
  const Value zero_points =
      as_matrix(builder, call.input(3), {columns, ceil_div(blocks, codes_in_byte(code))}, "the zero points");
  return dequantized(builder, codes, scales, spread(unpack(builder, zero_points, code, blocks)), dtype);
}

Results convert_matmul_nbits(const Call& call) {
  if (call.flag("weight_prepacked"))
    throw Error("weights that are packed for one kind of GPU are not supported");
  // The lower levels allow 16-bit floats, which would gain nothing.
  constexpr int64_t kLevelOfBytes = 4;
  graph::MatMul op;
  op.may_round_left = call.integer("accuracy_level", 0) == kLevelOfBytes;
  const Value& left = call.input(0, 1);
  if (!is_float(left.dtype())) throw Error("the input is {}, but must hold floats", to_string(left.type()));
  const Value weights = move_axis(call.builder, nbits_weights(call, left.dtype()), 1, 0);
  if (call.has_input(5)) require_shape(call.builder, call.input(5), {weights.shape()[1]}, "the bias");
  return biased(call.builder, matmul(call.builder, left, weights, op), call.optional_input(5));
}

/// What the sixteen codes of bitsandbytes stand for, as fractions of their block's largest magnitude.
Value code_book(const Call& call) {
  const int64_t kind = call.integer("quant_type");
  if (kind != 0 && kind != 1) throw Error("quant_type must be 0 for FP4 or 1 for NF4, not {}", kind);
  // The quantiles of a normal distribution.
  std::vector<float> levels{-1.0F,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
                            -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
                            0.44070983F,   0.562617F,   0.72295684F,  1.0F};
  if (kind == 0) {
    constexpr std::array<float, 8> kMagnitudes{0, 0.0625F, 8, 12, 4, 6, 2, 3};
    for (size_t code = 0; code < levels.size(); ++code)
      levels[code] = kMagnitudes[code % 8] / (code < 8 ? 12.0F : -12.0F);
  }
  return graph::constant(Tensor::from({std::ssize(levels)}, levels));
}

/// Its blocks run through the whole [N, K] matrix, and the first code of a byte is in the high bits. Codes
/// that are not evenly spaced cannot stay narrow.
Results convert_matmul_bnb4(const Call& call) {
  Builder& builder = call.builder;
  call.ignore({"training_mode"});
  const Expr depth = call.positive("K");
  const Expr columns = call.positive("N");
  const int64_t block = call.positive("block_size");
  const Value bytes = as_matrix(builder, call.input(1), {ceil_div(columns * depth, 2)}, "the weights");
  const Value scales = as_matrix(builder, call.input(2), {ceil_div(columns * depth, block)}, "the scales");
  const Value weights = compute(
      builder, "look_up", {cast(builder, bytes, DType::U8), scales, code_book(call)}, {columns, depth},
      [=](Definition& definition, const Indices& i) {
        const Expr position = i[0] * depth + i[1];
        const Expr byte = cast(DType::I64, definition.input(0)({floor_div(position, 2)}));
        const Expr code = select(equal(floor_mod(position, 2), 0), floor_div(byte, 16), floor_mod(byte, 16));
        const Expr scale = definition.input(1)({floor_div(position, block)});
        return cast(scale.dtype(), definition.input(2)({code}) * cast(DType::F32, scale));
      });
  return matmul(builder, call.input(0, 1),
                call.flag("transB", true) ? move_axis(builder, weights, 1, 0) : weights);
}

Value dequantized_table(const Call& call) {
  Builder& builder = call.builder;
  Value codes = call.input(0, 1);
  const size_t rank = codes.rank();
  const bool is_packed = codes.dtype() == DType::U8;
  if (!is_packed) call.ignore({"bits"});
  const DType code = is_packed ? code_dtype(call) : codes.dtype();
  if (is_packed) codes = unpack(builder, codes, code, codes.shape().back() * codes_in_byte(code));

  const size_t axis = normalize_axis(call.integer("quantize_axis", 1), rank);
  const Expr length = codes.shape()[axis];
  const int64_t block = call.integer("block_size", 128) == 0
                            ? std::max<int64_t>(static_extent(length, "the data"), 1)
                            : call.positive("block_size", 128);
  const Shape blocks = replaced(codes.shape(), axis, simplify(ceil_div(length, block)));
  const auto spread = [&](const Value& parameter) {
    return builder.emit(graph::RepeatBlocks(axis, block, length), {broadcast_to(builder, parameter, blocks)});
  };

  Value zero_points = is_packed ? middle_code(code) : Value();
  if (call.has_input(3)) {
    zero_points = call.input(3, rank, rank);
    if (is_packed) {
      require_shape(builder, zero_points,
                    replaced(blocks, rank - 1, ceil_div(blocks.back(), codes_in_byte(code))),
                    "the zero points");
      zero_points = unpack(builder, zero_points, code, blocks.back());
    }
    zero_points = spread(zero_points);
  }
  return dequantized(builder, codes, spread(call.input(2, rank, rank)), zero_points, call.input(2).dtype());
}

/// Unlike Gather, it gives zeros for an index that is out of range.
Results convert_gather_block_quantized(const Call& call) {
  Builder& builder = call.builder;
  const Value table = dequantized_table(call);
  const Value& indices = call.input(1);
  if (!is_integer(indices.dtype()))
    throw Error("the indices are {}, not integers", to_string(indices.type()));
  const size_t axis = normalize_axis(call.integer("gather_axis", 0), table.rank());
  const Expr extent = static_extent(table.shape()[axis], "the data");
  const auto is_valid = [&](const Expr& index) {
    return (cast(DType::I64, index) >= -extent) & (cast(DType::I64, index) < extent);
  };
  const Value valid =
      map(builder, "in_range", {indices}, [&](const auto& x) { return select(is_valid(x[0]), x[0], 0); });
  const Value rows = gather(builder, table, valid, axis);
  return map(builder, "or_zero", {rows, aligned(builder, indices, axis, rows.rank())},
             [&](const auto& x) { return select(is_valid(x[1]), x[0], 0); });
}

}  // namespace

OperatorTable weight_only_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", convert_gather_block_quantized},
      {"com.microsoft.MatMulBnb4", convert_matmul_bnb4},
      {"com.microsoft.MatMulNBits", convert_matmul_nbits},
  };
}

}  // namespace ingot::frontend
