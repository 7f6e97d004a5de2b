#include "runtime/core/narrow_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot::runtime {
namespace {

constexpr std::array<NarrowFloat, 6> kFormats{{
    {DType::F8E4M3FN, 3, 7, 0x80, 0x7e, std::nullopt, 0x7f},
    {DType::F8E4M3FNUZ, 3, 8, 0x80, 0x7f, std::nullopt, 0x80},
    {DType::F8E5M2, 2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    {DType::F8E5M2FNUZ, 2, 16, 0x80, 0x7f, std::nullopt, 0x80},
    {DType::F8E8M0, 0, 127, 0, 0xfe, std::nullopt, 0xff},
    {DType::F4E2M1, 1, 1, 0x8, 0x7, std::nullopt, std::nullopt},
}};

}  // namespace

double NarrowFloat::decode(int code) const {
  const int magnitude = code & ~sign;
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude == infinity) {
    value = std::numeric_limits<double>::infinity();
  } else if (magnitude <= largest && code != nan) {
    const int exponent = std::max(magnitude >> fraction_bits, 1);
    value = sign == 0
                ? std::ldexp(1, code - bias)
                : std::ldexp(magnitude - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
  }
  return (code & sign) != 0 ? -value : value;
}

const NarrowFloat* narrow_float(DType dtype) {
  for (const NarrowFloat& format : kFormats) {
    if (format.dtype == dtype) return &format;
  }
  return nullptr;
}

}  // namespace ingot::runtime
