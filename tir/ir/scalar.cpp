#include "tir/ir/scalar.h"

#include <algorithm>
#include <cmath>

namespace ingot::tir {
namespace {

using runtime::is_float;
using runtime::is_signed_integer;

Scalar wrapped(DType dtype, uint64_t value) {
  if (dtype == DType::I64) return {dtype, static_cast<int64_t>(value)};
  int64_t element = 0;
  runtime::store_integer(dtype, &element, static_cast<int64_t>(value));
  return {dtype, runtime::load_integer(dtype, &element)};
}

Scalar rounded(DType dtype, double value) {
  if (dtype == DType::F32) return {dtype, 0, static_cast<float>(value)};
  int64_t element = 0;
  runtime::store_number(dtype, &element, value);
  return {dtype, 0, runtime::load_number(dtype, &element)};
}

Scalar saturated(DType dtype, double value) {
  if (std::isnan(value)) return {dtype};
  const bool is_signed = is_signed_integer(dtype);
  const int magnitude_bits = bits_of(dtype) - (is_signed ? 1 : 0);
  const uint64_t largest = ~uint64_t{0} >> (64 - magnitude_bits);
  const double limit = std::ldexp(1.0, magnitude_bits);
  if (value >= limit) return wrapped(dtype, largest);
  if (is_signed) return wrapped(dtype, static_cast<int64_t>(std::max(value, -limit)));
  return wrapped(dtype, static_cast<uint64_t>(std::max(value, 0.0)));
}

template <typename Integer>
Scalar to_float(DType dtype, Integer value) {
  // A stop at double would round a large integer twice.
  return rounded(dtype, dtype == DType::F32 ? static_cast<float>(value) : static_cast<double>(value));
}

Scalar converted(DType dtype, const Scalar& value) {
  if (is_float(value.dtype)) {
    if (dtype == DType::Bool) return {dtype, value.number != 0};
    return is_float(dtype) ? rounded(dtype, value.number) : saturated(dtype, value.number);
  }
  if (!is_float(dtype)) return wrapped(dtype, value.integer);
  if (value.dtype == DType::U64) return to_float(dtype, static_cast<uint64_t>(value.integer));
  return to_float(dtype, value.integer);
}

template <typename T>
bool holds(Op comparison, T a, T b) {
  switch (comparison) {
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    default: return a <= b;
  }
}

bool holds(Op comparison, const Scalar& a, const Scalar& b) {
  if (is_float(a.dtype)) return holds(comparison, a.number, b.number);
  if (a.dtype == DType::U64) return holds<uint64_t>(comparison, a.integer, b.integer);
  return holds(comparison, a.integer, b.integer);
}

double on_floats(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Min: return std::isnan(a) || a < b ? a : b;
    case Op::Max: return std::isnan(a) || a > b ? a : b;
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Tanh: return std::tanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    default: INGOT_BUG("{} has no meaning on float scalars", name_of(op));
  }
}

uint64_t divided(Op op, bool is_signed, int64_t a, int64_t b) {
  if (b == 0) return 0;
  const bool wants_quotient = op == Op::Div || op == Op::FloorDiv;
  const auto bits = static_cast<uint64_t>(a);
  if (!is_signed) return wants_quotient ? bits / b : bits % b;
  if (b == -1) return wants_quotient ? -bits : 0;  // The processor would trap on the lowest integer.
  const bool steps_down = (op == Op::FloorDiv || op == Op::FloorMod) && a % b != 0 && (a < 0) != (b < 0);
  return wants_quotient ? a / b - (steps_down ? 1 : 0) : a % b + (steps_down ? b : 0);
}

uint64_t dot_product(Op op, uint64_t a, uint64_t b) {
  const auto shorts = [&](int bit) {
    return int64_t{static_cast<int16_t>(a >> bit)} * static_cast<int16_t>(b >> bit);
  };
  if (op == Op::DotShorts) return shorts(0) + shorts(16);
  const auto bytes = [&](int bit) {
    const int left = op == Op::DotBytes ? static_cast<int8_t>(a >> bit) : static_cast<uint8_t>(a >> bit);
    return left * static_cast<int8_t>(b >> bit);
  };
  const int low = bytes(0) + bytes(8);
  const int high = bytes(16) + bytes(24);
  if (op != Op::DotBytePairs) return low + high;
  const auto saturated = [](int sum) {
    return uint64_t{static_cast<uint16_t>(std::clamp(sum, INT16_MIN, INT16_MAX))};
  };
  return saturated(low) | saturated(high) << 16;
}

double dot_of_bfloats(uint64_t a, uint64_t b) {
  const auto half = [](uint64_t word, int bit) {
    const auto bits = static_cast<uint16_t>(word >> bit);
    return runtime::load_number(DType::BF16, &bits);
  };
  return half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16);
}

/// Works on unsigned bits, which wrap without undefined behaviour.
uint64_t on_integers(Op op, const Scalar& left, const Scalar& right) {
  const DType dtype = left.dtype;
  const auto a = static_cast<uint64_t>(left.integer);
  const auto b = static_cast<uint64_t>(right.integer);
  if (is_dot_product(op)) return dot_product(op, a, b);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div:
    case Op::Rem:
    case Op::FloorDiv:
    case Op::FloorMod: return divided(op, is_signed_integer(dtype), left.integer, right.integer);
    case Op::Min: return holds(Op::Less, left, right) ? a : b;
    case Op::Max: return holds(Op::Less, left, right) ? b : a;
    case Op::Neg: return -a;
    case Op::Abs: return is_signed_integer(dtype) && left.integer < 0 ? -a : a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return dtype == DType::Bool ? a ^ 1 : ~a;
    case Op::ShiftLeft: return b < bits_of(dtype) ? a << b : 0;
    case Op::ShiftRight:
      if (is_signed_integer(dtype)) return left.integer >> std::min<uint64_t>(b, 63);
      return b < bits_of(dtype) ? a >> b : 0;
    default: INGOT_BUG("{} has no meaning on integer scalars", name_of(op));
  }
}

}  // namespace

Scalar evaluate(Op op, DType result, std::span<const Scalar> operands) {
  const Scalar& first = operands.front();
  const Scalar& last = operands.back();
  switch (op) {
    case Op::Cast: return converted(result, first);
    case Op::Reinterpret: {
      int64_t element = 0;
      store_scalar(first, &element);
      return load_scalar(result, &element);
    }
    case Op::Equal:
    case Op::NotEqual:
    case Op::Less:
    case Op::LessEqual: return {DType::Bool, holds(op, first, last)};
    case Op::Select:
    case Op::IfElse: return first.integer != 0 ? operands[1] : last;
    case Op::DotBFloats: return rounded(result, dot_of_bfloats(first.integer, last.integer));
    default:
      if (is_float(result)) return rounded(result, on_floats(op, first.number, last.number));
      return wrapped(result, on_integers(op, first, last));
  }
}

Scalar load_scalar(DType dtype, const void* element) {
  if (is_float(dtype)) return {dtype, 0, runtime::load_number(dtype, element)};
  return {dtype, runtime::load_integer(dtype, element)};
}

void store_scalar(const Scalar& scalar, void* element) {
  if (is_float(scalar.dtype)) {
    runtime::store_number(scalar.dtype, element, scalar.number);
  } else {
    runtime::store_integer(scalar.dtype, element, scalar.integer);
  }
}

Scalar scalar_of(const Expr& constant) {
  INGOT_ASSERT(constant.is(Op::Integer) || constant.is(Op::Float), "a {} is no constant",
               name_of(constant.op()));
  return {constant.dtype(), constant->integer, constant->number};
}

Expr constant(const Scalar& scalar) {
  return is_float(scalar.dtype) ? constant(scalar.dtype, scalar.number)
                                : integer_constant(scalar.dtype, scalar.integer);
}

}  // namespace ingot::tir
