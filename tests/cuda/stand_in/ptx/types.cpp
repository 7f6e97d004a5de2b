#include "tests/cuda/stand_in/ptx/types.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ingot::stand_in {
namespace {

constexpr Type kTypes[] = {
    {"b8", Kind::Bits, 8},
    {"b16", Kind::Bits, 16},
    {"b32", Kind::Bits, 32},
    {"b64", Kind::Bits, 64},
    {"u8", Kind::Unsigned, 8},
    {"u16", Kind::Unsigned, 16},
    {"u32", Kind::Unsigned, 32},
    {"u64", Kind::Unsigned, 64},
    {"s8", Kind::Signed, 8},
    {"s16", Kind::Signed, 16},
    {"s32", Kind::Signed, 32},
    {"s64", Kind::Signed, 64},
    {"f16", Kind::Float, 16, 5, 10},
    {"f16x2", Kind::Float, 16, 5, 10, 2},
    {"bf16", Kind::Float, 16, 8, 7},
    {"bf16x2", Kind::Float, 16, 8, 7, 2},
    {"tf32", Kind::Float, 32, 8, 10},
    {"f32", Kind::Float, 32, 8, 23},
    {"f64", Kind::Float, 64, 11, 52},
    {"pred", Kind::Predicate, 1},
};

/// The low bits that mean nothing, which only tf32 has.
int padding(const Type& type) { return type.bits - 1 - type.exponent_bits - type.fraction_bits; }
int bias(const Type& type) { return (1 << (type.exponent_bits - 1)) - 1; }
uint64_t infinity(const Type& type) {
  return static_cast<uint64_t>(2 * bias(type) + 1) << type.fraction_bits;
}

/// `rest` is what was cut from the magnitude, as a fraction of 2^64.
bool rounds_outwards(Rounding rounding, bool is_negative, bool is_odd, uint64_t rest) {
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  switch (rounding) {
    case Rounding::NearestEven: return rest > kHalf || (rest == kHalf && is_odd);
    case Rounding::NearestAway: return rest >= kHalf;
    case Rounding::Down: return rest != 0 && is_negative;
    case Rounding::Up: return rest != 0 && !is_negative;
    case Rounding::Zero: break;
  }
  return false;
}

}  // namespace

const Type* find_type(std::string_view name) {
  for (const Type& type : kTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

double decode(const Type& type, uint64_t bits) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  const uint64_t code = (bits & (type.mask() >> 1)) >> padding(type);
  // Laid over a double, the fields need only the difference of the biases. That holds for subnormals too.
  double magnitude = std::bit_cast<double>(code << (52 - type.fraction_bits)) *
                     std::bit_cast<double>(static_cast<uint64_t>(2046 - bias(type)) << 52);
  if (code >= infinity(type)) magnitude = code == infinity(type) ? INFINITY : NAN;
  return (bits & type.sign_bit()) != 0 ? -magnitude : magnitude;
}

uint64_t encode(const Type& type, double value, Rounding rounding) {
  if (std::isnan(value)) return type.mask() >> 1;
  if (std::isinf(value)) return (value < 0 ? type.sign_bit() : 0) | infinity(type) << padding(type);
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  const int exponent = std::max(static_cast<int>(bits >> 52), 1);
  const uint64_t magnitude = bits - (static_cast<uint64_t>(exponent - 1) << 52);
  return encode_exact(type, std::signbit(value), magnitude, exponent - 1023 - 52, rounding);
}

uint64_t encode_exact(const Type& type, bool is_negative, uint64_t magnitude, int exponent,
                      Rounding rounding) {
  const uint64_t sign = is_negative ? type.sign_bit() : 0;
  if (magnitude == 0) return sign;
  exponent -= std::countl_zero(magnitude);
  magnitude <<= std::countl_zero(magnitude);

  const int biased = std::max(exponent + 63 + bias(type), 1);
  const int cut = biased - bias(type) - type.fraction_bits - exponent;
  const uint64_t kept = cut < 64 ? magnitude >> cut : 0;
  const uint64_t rest = cut <= 64 ? magnitude << (64 - cut) : 1;
  // The leading one, and any carry out of the fraction, add to the exponent.
  uint64_t code = (static_cast<uint64_t>(biased - 1) << type.fraction_bits) + kept +
                  rounds_outwards(rounding, is_negative, kept % 2 == 1, rest);
  if (code >= infinity(type))
    code = infinity(type) - 1 + rounds_outwards(rounding, is_negative, true, ~uint64_t{0});
  return sign | code << padding(type);
}

uint64_t flush_to_zero(const Type& type, uint64_t bits) {
  return (bits >> padding(type) & infinity(type)) == 0 ? bits & type.sign_bit() : bits;
}

}  // namespace ingot::stand_in
