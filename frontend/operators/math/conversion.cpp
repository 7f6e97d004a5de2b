#include "frontend/operators/math/conversion.h"

#include <cmath>
#include <limits>

#include "frontend/operators/text/strings.h"
#include "graph/ir/rounding.h"
#include "runtime/core/narrow_float.h"

namespace ingot::frontend {
namespace {

using runtime::NarrowFloat;

// The layout of an f64, which holds every value of every narrow float as a normal number.
constexpr int kFractionBits = 52;
constexpr int kBias = 1023;

Expr shift_left(const Expr& value, int count) { return tir::apply(Op::ShiftLeft, {value, count}); }
Expr shift_right(const Expr& value, int count) { return tir::apply(Op::ShiftRight, {value, count}); }
Expr power_of_two(const Expr& exponent) {
  return reinterpret(DType::F64, shift_left(exponent + kBias, kFractionBits));
}
Expr exponent_of(const Expr& magnitude) {
  return shift_right(reinterpret(DType::I64, magnitude), kFractionBits) - kBias;
}

bool is_signed(DType dtype) { return is_signed_integer(dtype) || dtype == DType::I4 || dtype == DType::I2; }

Expr decode(const NarrowFloat& format, const Expr& code) {
  const Expr nan = real(std::numeric_limits<double>::quiet_NaN());
  if (format.sign == 0) return select(equal(code, *format.nan), nan, power_of_two(code - format.bias));
  const Expr magnitude = code & (format.sign - 1);
  const Expr exponent = maximum(shift_right(magnitude, format.fraction_bits), 1);
  Expr value = real(magnitude - shift_left(exponent - 1, format.fraction_bits)) *
               power_of_two(exponent - format.bias - format.fraction_bits);
  if (format.nan) value = select((magnitude > format.largest) | equal(code, *format.nan), nan, value);
  if (format.infinity) value = select(equal(magnitude, *format.infinity), tir::highest(DType::F64), value);
  return value * select(equal(code & format.sign, 0), real(1.0), real(-1.0));
}

Expr encode_power_of_two(const NarrowFloat& format, const Expr& value, const NarrowRounding& rounding) {
  // A carry out of the fraction is what rounds the exponent up.
  const int64_t whole = int64_t{1} << kFractionBits;
  const int64_t carry = rounding.mode == "up" ? whole - 1 : rounding.mode == "nearest" ? whole / 2 : 0;
  const Expr code =
      shift_right(reinterpret(DType::I64, abs(value)) + carry, kFractionBits) - kBias + format.bias;
  if (!rounding.saturates) return select(within(code, format.largest + 1), code, *format.nan);
  return select(is_nan(value), *format.nan, clamp(code, 0, format.largest));
}

Expr encode(const NarrowFloat& format, const Expr& value, const NarrowRounding& rounding) {
  if (format.sign == 0) return encode_power_of_two(format, value, rounding);
  const Expr magnitude = minimum(abs(value), real(2 * format.decode(format.largest)));
  const Expr exponent = maximum(exponent_of(magnitude), 1 - format.bias);
  // The significand's leading one adds itself to the exponent field, as does a carry from rounding.
  const Expr significand = cast(DType::I64, round(magnitude * power_of_two(format.fraction_bits - exponent)));
  const Expr rounded = shift_left(exponent + format.bias - 1, format.fraction_bits) + significand;
  const int overflow =
      rounding.saturates ? format.largest : format.infinity.value_or(format.nan.value_or(format.largest));
  const Expr code = select(is_nan(value), format.nan.value_or(format.sign), minimum(rounded, overflow));
  Expr is_negative = reinterpret(DType::I64, value) < 0;
  if (format.nan == format.sign) is_negative = is_negative & (magnitude > real(format.decode(1) / 2));
  return code | select(is_negative, format.sign, 0);
}

/// Gives a narrow element as an ordinary one of the same value.
Expr unpack(const Expr& element) {
  const DType dtype = element.dtype();
  if (!is_narrow(dtype)) return element;
  const Expr byte = reinterpret(is_signed(dtype) ? DType::I8 : DType::U8, element);
  const NarrowFloat* format = narrow_float(dtype);
  return format != nullptr ? decode(*format, cast(DType::I64, byte)) : byte;
}

NarrowRounding rounding_of(const Call& call) {
  return {call.flag("saturate", true), call.choice("round_mode", {"up", "down", "nearest"})};
}

Results convert_cast(const Call& call) {
  return convert(call.builder, call.input(0), call.dtype("to"), rounding_of(call));
}

Results convert_cast_like(const Call& call) {
  return convert(call.builder, call.input(0), call.input(1).dtype(), rounding_of(call));
}

Results convert_bit_cast(const Call& call) {
  const DType from = call.input(0).dtype();
  const DType to = call.dtype("to");
  if (bits_of(from) != bits_of(to)) throw Error("{} and {} differ in size", name_of(from), name_of(to));
  return map(call.builder, "bit_cast", {call.input(0)}, [&](const auto& x) {
    const Expr source = from == DType::Bool ? cast(DType::U8, x[0]) : x[0];
    if (to == DType::Bool) return cast(to, reinterpret(DType::U8, source));
    if (bits_of(to) >= 8) return reinterpret(to, source);
    const Expr bits = reinterpret(DType::U8, source) & ((1 << bits_of(to)) - 1);
    return holds_integers(to) ? convert(to, bits) : reinterpret(to, bits);
  });
}

Results convert_is_nan(const Call& call) {
  return map(call.builder, "is_nan", {call.input(0)}, [](const auto& x) { return is_nan(unpack(x[0])); });
}

Results convert_is_inf(const Call& call) {
  return map(call.builder, "is_inf", {call.input(0)}, [&](const auto& x) {
    // A guard against infinity must catch a short float that has outgrown its type.
    const Expr value = unpack(graph::round_to(x[0].dtype(), x[0]));
    return (tir::boolean(call.flag("detect_positive", true)) & equal(value, tir::highest(value.dtype()))) |
           (tir::boolean(call.flag("detect_negative", true)) & equal(value, tir::lowest(value.dtype())));
  });
}

}  // namespace

bool holds_integers(DType dtype) {
  return is_integer(dtype) || (is_narrow(dtype) && narrow_float(dtype) == nullptr);
}

std::pair<int64_t, int64_t> integer_range(DType dtype) {
  const int64_t count = int64_t{1} << bits_of(dtype);
  const int64_t least = is_signed(dtype) ? -count / 2 : 0;
  return {least, least + count - 1};
}

Expr convert(DType dtype, const Expr& element, const NarrowRounding& rounding) {
  if (element.dtype() == dtype) return element;
  const Expr value = unpack(element);
  if (!is_narrow(dtype)) return graph::round_to(dtype, value);
  if (const NarrowFloat* format = narrow_float(dtype)) {
    return reinterpret(dtype, cast(DType::U8, encode(*format, real(value), rounding)));
  }
  const auto [least, greatest] = integer_range(dtype);
  Expr whole = value;
  if (is_float(value.dtype())) {
    // The standard's text is silent on both points. ONNX Runtime rounds a half away from zero, and the
    // standard's cases give zero for what is out of range.
    whole = cast(DType::I64, real(value) + select(value < 0, real(-0.5), real(0.5)));
    whole = select((whole >= least) & (whole <= greatest), whole, 0);
  }
  // Integers wrap.
  const Expr byte = cast(DType::I8, whole);
  return reinterpret(dtype, ((byte - least) & (greatest - least)) + least);
}

Value convert(Builder& builder, const Value& input, DType dtype, const NarrowRounding& rounding) {
  if (dtype == DType::String) return input.dtype() == dtype ? input : format_numbers(builder, input);
  if (input.dtype() == DType::String)
    return convert(builder, parse_numbers(builder, input, dtype), dtype, rounding);
  if (!is_narrow(input.dtype()) && !is_narrow(dtype)) return round_to(builder, input, dtype);
  return map(builder, "convert", {input}, [&](const auto& x) { return convert(dtype, x[0], rounding); });
}

OperatorTable conversion_operators() {
  return {
      {"BitCast", convert_bit_cast}, {"Cast", convert_cast},    {"CastLike", convert_cast_like},
      {"IsInf", convert_is_inf},     {"IsNaN", convert_is_nan},
  };
}

}  // namespace ingot::frontend
