// DequantizePacked: GGUF's blocks of quantized weights. Each format is a formula for one element of a block.

#include <fmt/format.h>

#include <algorithm>

#include "frontend/operators/math/conversion.h"

namespace ingot::frontend {
namespace {

Expr shift_left(const Expr& value, const Expr& count) { return tir::apply(Op::ShiftLeft, {value, count}); }
Expr bits_at(const Expr& value, const Expr& first, int count) {
  return tir::apply(Op::ShiftRight, {value, first}) & ((1 << count) - 1);
}
Expr as_float(const Expr& integer) { return cast(DType::F32, integer); }

/// One block of the input, and the position of the element that is wanted of it. Offsets are in bytes, and
/// integers are i64.
struct Block {
  Expr byte(const Expr& offset) const { return cast(DType::I64, bytes({start + offset})); }
  Expr signed_byte(const Expr& offset) const {
    return cast(DType::I64, reinterpret(DType::I8, bytes({start + offset})));
  }
  Expr word(const Expr& offset) const { return byte(offset) | shift_left(byte(offset + 1), 8); }
  Expr half(int offset) const { return as_float(reinterpret(DType::F16, cast(DType::U16, word(offset)))); }

  /// Field `index` of an array of small ones. Each run of `run` bytes holds as many fields in its lowest
  /// bits, then the next as many in the bits above those, and so on.
  Expr field(int offset, int bits, int run, const Expr& index) const {
    const int planes = 8 / bits;
    const Expr holder = floor_div(index, run * planes) * run + floor_mod(index, run);
    return bits_at(byte(offset + holder), floor_mod(floor_div(index, run), planes) * bits, bits);
  }
  Expr field(int offset, int bits, int run) const { return field(offset, bits, run, element); }
  /// The number of the element's group, where each has `size` elements.
  Expr group(int size) const { return floor_div(element, size); }
  /// An entry of the format's table.
  Expr level(const Expr& code) const { return levels({code}); }

  Buffer bytes;
  Buffer levels;
  Expr start;
  Expr element;
};

/// Five bits: a nibble, and a bit from the four bytes before the nibbles.
Expr five_bits(const Block& block, int offset) {
  return block.field(offset + 4, 4, 16) | shift_left(block.field(offset, 1, 1), 4);
}

/// Q4_K and Q5_K have a scale and a minimum of six bits for each of eight groups, in twelve bytes.
Expr with_group_range(const Block& block, const Expr& code) {
  const Expr group = block.group(32);
  const Expr place = floor_mod(group, 4);
  const auto six_bits = [&](int offset, int nibble) {
    const Expr shared = block.byte(offset + place);
    const Expr late = bits_at(block.byte(12 + place), 4 * nibble, 4) | shift_left(bits_at(shared, 6, 2), 4);
    return as_float(select(group < 4, bits_at(shared, 0, 6), late));
  };
  return block.half(0) * six_bits(4, 0) * as_float(code) - block.half(2) * six_bits(8, 1);
}

Expr decode_q2_k(const Block& block) {
  const Expr range = block.byte(block.group(16));
  return block.half(80) * as_float(bits_at(range, 0, 4)) * as_float(block.field(16, 2, 32)) -
         block.half(82) * as_float(bits_at(range, 4, 4));
}

Expr decode_q3_k(const Block& block) {
  const Expr scale =
      block.field(96, 4, 8, block.group(16)) | shift_left(block.field(104, 2, 4, block.group(16)), 4);
  const Expr code = block.field(32, 2, 32) | shift_left(block.field(0, 1, 32), 2);
  return block.half(108) * as_float(scale - 32) * as_float(code - 4);
}

Expr decode_q6_k(const Block& block) {
  const Expr code = block.field(0, 4, 64) | shift_left(block.field(128, 2, 32), 4);
  return block.half(208) * as_float(block.signed_byte(192 + block.group(16))) * as_float(code - 32);
}

Expr decode_q8_k(const Block& block) {
  const Expr scale = reinterpret(DType::F32, cast(DType::U32, block.word(0) | shift_left(block.word(2), 16)));
  return scale * as_float(block.signed_byte(4 + block.element));
}

Expr decode_iq4_xs(const Block& block) {
  const Expr scale =
      block.field(4, 4, 1, block.group(32)) | shift_left(block.field(2, 2, 1, block.group(32)), 4);
  return block.half(0) * as_float(scale - 32) * block.level(block.field(8, 4, 16));
}

/// A byte is a fraction in base three. Runs of 32, 16 and 4 bytes hold five, five and four digits each.
Expr decode_tq1_0(const Block& block) {
  const Expr& at = block.element;
  const Expr holder =
      select(at < 160, floor_mod(at, 32), select(at < 240, 32 + floor_mod(at, 16), 48 + floor_mod(at, 4)));
  const Expr place =
      select(at < 160, floor_div(at, 32), select(at < 240, floor_div(at, 16) - 10, floor_div(at, 4) - 60));
  const Expr fraction = bits_at(block.byte(holder) * pick({1, 3, 9, 27, 81}, place), 0, 8);
  return block.half(52) * as_float(bits_at(fraction * 3, 8, 2) - 1);
}

// The levels of the two formats of 4-bit floats are doubled, and their scales halved.

Expr decode_mxfp4(const Block& block) {
  const Expr exponent = block.byte(0);
  const Expr bits = select(exponent < 2, shift_left(1 << 21, exponent), shift_left(exponent - 1, 23));
  return reinterpret(DType::F32, cast(DType::U32, bits)) * block.level(block.field(1, 4, 16));
}

/// The scale is an f8e4m3fn whose sign does not count, and whose NaN is zero unless it has a sign.
Expr decode_nvfp4(const Block& block) {
  const Expr code = block.byte(block.group(16));
  const Expr exponent = bits_at(code, 3, 4);
  const Expr significand = bits_at(code, 0, 3) + select(equal(exponent, 0), 0, 8);
  const Expr scale = as_float(select(equal(code, 127), 0, shift_left(significand, maximum(exponent, 1))));
  return scale * tir::constant(DType::F32, 0x1p-11) * block.level(block.field(4, 4, 8));
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Expr (*decode)(const Block&);
};

// clang-format off
constexpr Format kFormats[] = {
    {"q1_0", 128, 18, [](const Block& b) { return b.half(0) * as_float(2 * b.field(2, 1, 1) - 1); }},
    {"q2_0", 64, 18, [](const Block& b) { return b.half(0) * as_float(b.field(2, 2, 1) - 1); }},
    {"q4_0", 32, 18, [](const Block& b) { return b.half(0) * as_float(b.field(2, 4, 16) - 8); }},
    {"q4_1", 32, 20, [](const Block& b) { return b.half(0) * as_float(b.field(4, 4, 16)) + b.half(2); }},
    {"q5_0", 32, 22, [](const Block& b) { return b.half(0) * as_float(five_bits(b, 2) - 16); }},
    {"q5_1", 32, 24, [](const Block& b) { return b.half(0) * as_float(five_bits(b, 4)) + b.half(2); }},
    {"q8_0", 32, 34, [](const Block& b) { return b.half(0) * as_float(b.signed_byte(2 + b.element)); }},
    {"q8_1", 32, 36, [](const Block& b) { return b.half(0) * as_float(b.signed_byte(4 + b.element)); }},
    {"q2_k", 256, 84, decode_q2_k},
    {"q3_k", 256, 110, decode_q3_k},
    {"q4_k", 256, 144, [](const Block& b) { return with_group_range(b, b.field(16, 4, 32)); }},
    {"q5_k", 256, 176, [](const Block& b) {
       return with_group_range(b, b.field(48, 4, 32) | shift_left(b.field(16, 1, 32), 4)); }},
    {"q6_k", 256, 210, decode_q6_k},
    {"q8_k", 256, 292, decode_q8_k},
    {"iq4_nl", 32, 18, [](const Block& b) { return b.half(0) * b.level(b.field(2, 4, 16)); }},
    {"iq4_xs", 256, 136, decode_iq4_xs},
    {"tq1_0", 256, 54, decode_tq1_0},
    {"tq2_0", 256, 66, [](const Block& b) { return b.half(64) * as_float(b.field(0, 2, 32) - 1); }},
    {"mxfp4", 32, 17, decode_mxfp4},
    {"nvfp4", 64, 36, decode_nvfp4},
};
// clang-format on

/// What each nibble stands for, in the formats where that is not evenly spaced.
Value levels_of(const Format& format) {
  const std::vector<float> of_floats{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  const std::vector<float> learned{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return graph::constant(Tensor::from({16}, format.name.ends_with("fp4") ? of_floats : learned));
}

const Format& format_of(const Call& call) {
  const std::string name = call.text("format");
  std::vector<std::string> known;
  for (const Format& format : kFormats) {
    if (known.emplace_back("gguf:" + std::string(format.name)) == name) return format;
  }
  throw Refusal(R"(the format "{}" is not supported; these are: {})", name, fmt::join(known, ", "));
}

Results convert_dequantize_packed(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 1, 1);
  if (input.dtype() != DType::U8) throw Error("its input must be u8");
  const Format& format = format_of(call);
  const DType dtype = call.dtype("output_dtype", DType::F32);
  if (!is_float(dtype)) throw Refusal("its output cannot be {}", name_of(dtype));
  const std::vector<int64_t> extents = call.integers("shape");
  check_rank(extents.size());
  if (extents.empty() || std::ranges::min(extents) < 0 || extents.back() % format.elements != 0) {
    throw Refusal("the shape [{}] does not end in whole blocks of {} elements", fmt::join(extents, ", "),
                  format.elements);
  }
  const Shape shape = graph::to_shape(extents);
  graph::check_size({dtype, shape});
  const int64_t blocks = volume(shape).integer() / format.elements;
  builder.require(equal(input.shape()[0], blocks * format.bytes),
                  "its input has {} bytes, but that shape takes {}",
                  {input.shape()[0], blocks * format.bytes});
  const Value bytes = reshape(builder, input, {blocks * format.bytes});
  const Value decoded =
      compute(builder, "dequantize_packed", {bytes, levels_of(format)}, {blocks, format.elements},
              [&format](Definition& definition, const Indices& at) {
                return format.decode({definition.input(0), definition.input(1), at[0] * format.bytes, at[1]});
              });
  return convert(builder, reshape(builder, decoded, shape), dtype);
}

}  // namespace

OperatorTable packed_weight_operators() { return {{"DequantizePacked", convert_dequantize_packed}}; }

}  // namespace ingot::frontend
