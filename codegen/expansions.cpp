#include "codegen/expansions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

Expr f32(double value) { return tir::constant(DType::F32, value); }
Expr bits(const Expr& value) { return tir::reinterpret(DType::U32, value); }
Expr from_bits(const Expr& value) { return tir::reinterpret(DType::F32, value); }
Expr shift_left(const Expr& value, int count) { return tir::apply(Op::ShiftLeft, {value, count}); }
Expr shift_right(const Expr& value, int count) { return tir::apply(Op::ShiftRight, {value, count}); }
Expr clamp(const Expr& value, double low, double high) {
  return tir::minimum(tir::maximum(value, f32(low)), f32(high));
}

/// Horner's rule. The constant term comes first.
Expr polynomial(const Expr& x, std::initializer_list<double> coefficients, double scale = 1) {
  Expr sum;
  for (auto term = std::rbegin(coefficients); term != std::rend(coefficients); ++term) {
    sum = sum ? sum * x + f32(*term * scale) : f32(*term * scale);
  }
  return sum;
}

// The coefficients below are minimax fits for relative error, found by iteratively reweighted least squares.

/// exp(x) = 2^n * exp(r), with n the nearest integer to x / ln 2.
Expr exponential(const Expr& input) {
  const Expr x = clamp(input, -87.3, 89);
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with an exponent's bias less
  // one.
  const Expr rounder = f32(0x1.8p23 + 126);
  const Expr biased = x * f32(std::numbers::log2e) + rounder;
  const Expr n = biased - rounder;
  // ln 2 in two parts, the first short enough that n times it is exact.
  constexpr double kHigh = 0x1.63p-1;
  const Expr r = x - n * f32(kHigh) - n * f32(std::numbers::ln2 - kHigh);
  // 2^(n - 1) is zero at the low end and still finite at the high end, so the polynomial is doubled.
  return polynomial(r, {1, 0.999999702, 0.499991477, 0.166676372, 0.0418980978, 0.00829028338}, 2) *
         from_bits(shift_left(bits(biased), 23));
}

/// An odd function that is 1, to the precision of f32, from `limit` on.
Expr saturating(const Expr& input, double limit, std::initializer_list<double> numerator,
                std::initializer_list<double> denominator) {
  const Expr x = clamp(input, -limit, limit);
  const Expr square = x * x;
  return clamp(x * polynomial(square, numerator) / polynomial(square, denominator), -1, 1);
}

// Each limit lies a little past the fitted range, where the fit has risen above 1, so that large inputs give
// exactly 1. A GELU multiplies what is left of 1 by its input.
Expr error_function(const Expr& x) {
  return saturating(x, 4.5,
                    {1.12837911, 0.193545625, 0.0531018265, 0.0038833702, 0.000284566835, 1.98678208e-06},
                    {1, 0.504857898, 0.115350239, 0.0152073028, 0.00118557818, 3.74202209e-05});
}

Expr hyperbolic_tangent(const Expr& x) {
  return saturating(x, 12, {1, 0.133810267, 0.00349558913, 2.06090972e-05, 1.33546791e-08},
                    {1, 0.467143416, 0.0258769859, 0.000328563619, 7.77656567e-07});
}

// The series from here on are Taylor's.

/// With x = 2^e (1 + f) and s = f / (2 + f), log x = e ln 2 + 2 (s + s^3/3 + s^5/5 + ...). The sum is
/// arranged around f, which is exact.
Expr logarithm(const Expr& x) {
  const Expr is_subnormal = x < f32(std::numeric_limits<float>::min());
  const Expr code = tir::reinterpret(DType::I32, tir::select(is_subnormal, x * f32(0x1p23), x));
  // This choice of e puts 1 + f between the square roots of 1/2 and 2.
  const Expr exponent = shift_right(code - std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2), 23);
  const Expr f = from_bits(code - shift_left(exponent, 23)) - 1;
  const Expr e = tir::cast(DType::F32, exponent) - tir::select(is_subnormal, f32(23), f32(0));
  const Expr s = f / (f + 2);
  const Expr square = s * s;
  const Expr half_square = f * f * f32(0.5);
  constexpr double kHigh = 0x1.63p-1;
  const Expr tail = s * (half_square + square * polynomial(square, {1. / 3, 1. / 5, 1. / 7, 1. / 9}, 2));
  const Expr result = e * f32(kHigh) + (f - (half_square - (e * f32(std::numbers::ln2 - kHigh) + tail)));
  const Expr below = tir::select(tir::equal(x, 0), tir::lowest(DType::F32), f32(std::nan("")));
  return tir::select(x <= 0, below, tir::select(x < tir::highest(DType::F32), result, x));
}

/// The sine of the angle that lies `more` quarter turns further on. Whole quarter turns are taken out in f64.
Expr sine(const Expr& whole, int more) {
  const Expr& x = whole.operand(0);
  const auto f64 = [](double value) { return tir::constant(DType::F64, value); };
  const Expr rounder = f32(0x1.8p23);
  const Expr biased = x * f32(2 / std::numbers::pi) + rounder;
  const Expr quarters = tir::cast(DType::F64, biased - rounder);
  // pi / 2 in two parts, the first short enough that the count times it is exact.
  const Expr angle = tir::cast(DType::F32, tir::cast(DType::F64, x) - quarters * f64(0x1.921fb544p0) -
                                               quarters * f64(0x1.0b4611a626331p-34));
  const Expr square = angle * angle;
  const Expr odd = angle * polynomial(square, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
  const Expr even = polynomial(square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});
  const Expr count = bits(biased) + more;
  const Expr result = from_bits(tir::apply(
      Op::Xor, {bits(tir::select(tir::equal(count & 1, 0), odd, even)), shift_left(count & 2, 30)}));
  // The library takes the rare large angles.
  const Expr is_large = f32(0x1p19) < tir::apply(Op::Abs, {x});
  const Expr exact = tir::cast(DType::F32, tir::apply(whole.op(), {tir::cast(DType::F64, x)}));
  return tir::if_else(tir::apply(Op::ReduceMax, {is_large}), tir::select(is_large, exact, result), result);
}

/// Uses atan x = pi/2 + atan(-1/x) = pi/4 + atan((x - 1) / (x + 1)), whichever leaves the least.
Expr arc_tangent(const Expr& x) {
  const Expr magnitude = tir::apply(Op::Abs, {x});
  const auto by_range = [&](const Expr& low, const Expr& middle, const Expr& high) {
    return tir::select(f32(std::numbers::sqrt2 + 1) < magnitude, high,
                       tir::select(f32(std::numbers::sqrt2 - 1) < magnitude, middle, low));
  };
  const Expr slope = by_range(magnitude, magnitude - 1, f32(-1)) / by_range(f32(1), magnitude + 1, magnitude);
  const Expr square = slope * slope;
  const Expr rest =
      slope * square *
          polynomial(square, {-1. / 3, 1. / 5, -1. / 7, 1. / 9, -1. / 11, 1. / 13, -1. / 15, 1. / 17}) +
      slope;
  const Expr angle = by_range(f32(0), f32(std::numbers::pi / 4), f32(std::numbers::pi / 2)) + rest;
  return from_bits(bits(angle) | (bits(x) & int64_t{0x80000000}));
}

Expr widen_short_float(const Expr& value) {
  const Expr code = tir::cast(DType::U32, tir::reinterpret(DType::U16, value));
  if (value.dtype() == DType::BF16) return from_bits(shift_left(code, 16));
  // Multiplying corrects the exponent's bias, and normalises a subnormal.
  const Expr magnitude = shift_left(code & 0x7fff, 13);
  const Expr finite = bits(from_bits(magnitude) * f32(0x1p112));
  return from_bits(tir::select(magnitude < (0x7c00 << 13), finite, magnitude | 0x7f800000) |
                   shift_left(code & 0x8000, 16));
}

/// Drops low bits, rounding to nearest even.
Expr round_off(const Expr& code, int count) {
  return shift_right(code + ((1 << (count - 1)) - 1) + (shift_right(code, count) & 1), count);
}

Expr narrow_to_short_float(DType dtype, const Expr& value) {
  const Expr code = bits(value);
  const Expr magnitude = code & 0x7fffffff;
  const Expr is_nan = magnitude > 0x7f800000;
  Expr result = tir::select(is_nan, shift_right(code, 16) | 0x40, round_off(code, 16));
  if (dtype == DType::F16) {
    // Adding 0.5 lines a subnormal's bits up with the end of the mantissa, and rounds them.
    const Expr subnormal = bits(from_bits(magnitude) + f32(0.5)) - 0x3f000000;
    const Expr normal = tir::minimum(round_off(magnitude - (112 << 23), 13), 0x7c00);
    result = tir::select(is_nan, 0x7e00, tir::select(magnitude < (113 << 23), subnormal, normal)) |
             (shift_right(code, 16) & 0x8000);
  }
  return tir::reinterpret(dtype, tir::cast(DType::U16, result));
}

/// From f64 to f32, toward zero, with the last bit set if anything was lost. A value that was just past a tie
/// then still is, so rounding it again gives what rounding once would have.
Expr round_to_odd(const Expr& value) {
  const Expr nearest = tir::cast(DType::F32, value);
  const Expr kept = tir::apply(Op::Abs, {tir::cast(DType::F64, nearest)});
  const Expr magnitude = tir::apply(Op::Abs, {value});
  return from_bits((bits(nearest) - tir::cast(DType::U32, magnitude < kept)) |
                   tir::cast(DType::U32, tir::not_equal(magnitude, kept)));
}

bool is_short_float(const Expr& expr) { return expr.dtype() == DType::F16 || expr.dtype() == DType::BF16; }

Expr expand_short_floats(const Expr& expr, bool converts_half) {
  if (expr.is(Op::Cast)) {
    const Expr& source = expr.operand(0);
    if (source.dtype() != DType::F32 && expr.dtype() != DType::F32) {
      const bool is_exact = runtime::size_of(source.dtype()) < 4;
      return tir::cast(expr.dtype(), is_exact ? tir::cast(DType::F32, source)
                                              : round_to_odd(tir::cast(DType::F64, source)));
    }
    if (converts_half && (source.dtype() == DType::F16 || expr.dtype() == DType::F16)) return {};
    return is_short_float(source) ? widen_short_float(source) : narrow_to_short_float(expr.dtype(), source);
  }
  const Op op = expr.op();
  if (op < Op::Add || op == Op::Select || op == Op::IfElse || op == Op::Broadcast) return {};
  return tir::cast(expr.dtype(), tir::map_operands(expr, [](const Expr& operand) {
                     return tir::cast(DType::F32, operand);
                   }));
}

/// An approximation's argument need not be rounded exactly either, and a GELU's is `x / sqrt(2)`.
Expr without_division(const Expr& argument) {
  if (!argument.is(Op::Div)) return argument;
  const Expr& divisor =
      argument.operand(1).is(Op::Broadcast) ? argument.operand(1).operand(0) : argument.operand(1);
  const bool has_inverse = divisor.is(Op::Float) && std::isnormal(static_cast<float>(1 / divisor->number));
  return has_inverse ? argument.operand(0) * f32(1 / divisor->number) : argument;
}

/// The integer of `bits` bits that starts at bit `first` of each word.
Expr field(const Expr& word, int first, int bits, bool is_signed) {
  if (!is_signed) return tir::apply(Op::ShiftRight, {word, first}) & ((1 << bits) - 1);
  return tir::apply(Op::ShiftRight, {tir::apply(Op::ShiftLeft, {word, 32 - bits - first}), 32 - bits});
}

Expr expand_dot_of_bfloats(const Expr& a, const Expr& b) {
  const auto low = [](const Expr& word) {
    return tir::reinterpret(DType::F32, tir::apply(Op::ShiftLeft, {word, 16}));
  };
  const auto high = [](const Expr& word) { return tir::reinterpret(DType::F32, word & ~0xffff); };
  return low(a) * low(b) + high(a) * high(b);
}

Expr expand_dot_product(const Expr& dot) {
  if (dot.is(Op::DotBFloats)) return expand_dot_of_bfloats(dot.operand(0), dot.operand(1));
  const int bits = dot.is(Op::DotShorts) ? 16 : 8;
  const bool is_left_signed = dot.is(Op::DotShorts) || dot.is(Op::DotBytes);
  const auto term = [&](int first) {
    return field(dot.operand(0), first, bits, is_left_signed) * field(dot.operand(1), first, bits, true);
  };
  if (dot.is(Op::DotShorts)) return term(0) + term(16);
  const Expr low = term(0) + term(8);
  const Expr high = term(16) + term(24);
  if (!dot.is(Op::DotBytePairs)) return low + high;
  const auto saturated = [](const Expr& sum) {
    return tir::minimum(tir::maximum(sum, INT16_MIN), INT16_MAX);
  };
  return (saturated(low) & 0xffff) | tir::apply(Op::ShiftLeft, {saturated(high), 16});
}

Expr expand_power(const Expr& base, Expr exponent) {
  if (exponent.is(Op::Broadcast)) exponent = exponent.operand(0);
  if (!exponent.is(Op::Float)) return {};
  if (exponent->number == 1) return base;
  if (exponent->number == -1) return tir::like(base, 1) / base;
  if (exponent->number == 2) return base * base;
  return exponent->number == 3 ? base * base * base : Expr();
}

}  // namespace

Expr expand(const Expr& expr, bool converts_half) {
  if (is_short_float(expr) || std::ranges::any_of(expr.operands(), is_short_float)) {
    return expand_short_floats(expr, converts_half);
  }
  if (tir::is_dot_product(expr.op())) return expand_dot_product(expr);
  return expr.is(Op::Pow) ? expand_power(expr.operand(0), expr.operand(1)) : Expr();
}

Expr approximate(const Expr& expr) {
  if (expr.dtype() != DType::F32) return {};
  switch (expr.op()) {
    case Op::Exp: return exponential(expr.operand(0));
    case Op::Erf: return error_function(without_division(expr.operand(0)));
    case Op::Tanh: return hyperbolic_tangent(expr.operand(0));
    case Op::Log: return logarithm(expr.operand(0));
    case Op::Sin: return sine(expr, 0);
    case Op::Cos: return sine(expr, 1);
    case Op::Atan: return arc_tangent(expr.operand(0));
    default: return {};
  }
}

}  // namespace ingot::codegen
