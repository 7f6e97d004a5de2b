#include "runtime/core/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/core/error.h"
#include "runtime/core/narrow_float.h"

namespace ingot::runtime {
namespace {

enum class Kind : uint8_t { Bool, Signed, Unsigned, Float, Narrow, String };

struct Description {
  std::string_view name;
  int bits;
  Kind kind;
};

constexpr std::array<Description, 24> kDescriptions{{
    {"bool", 8, Kind::Bool},         {"i8", 8, Kind::Signed},     {"i16", 16, Kind::Signed},
    {"i32", 32, Kind::Signed},       {"i64", 64, Kind::Signed},   {"u8", 8, Kind::Unsigned},
    {"u16", 16, Kind::Unsigned},     {"u32", 32, Kind::Unsigned}, {"u64", 64, Kind::Unsigned},
    {"f16", 16, Kind::Float},        {"bf16", 16, Kind::Float},   {"f32", 32, Kind::Float},
    {"f64", 64, Kind::Float},        {"i4", 4, Kind::Narrow},     {"u4", 4, Kind::Narrow},
    {"i2", 2, Kind::Narrow},         {"u2", 2, Kind::Narrow},     {"f8e4m3fn", 8, Kind::Narrow},
    {"f8e4m3fnuz", 8, Kind::Narrow}, {"f8e5m2", 8, Kind::Narrow}, {"f8e5m2fnuz", 8, Kind::Narrow},
    {"f8e8m0", 8, Kind::Narrow},     {"f4e2m1", 4, Kind::Narrow}, {"string", 64, Kind::String},
}};

const Description& describe(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  if (index >= kDescriptions.size()) throw Error("there is no dtype number " + std::to_string(index));
  return kDescriptions[index];
}

// Elements may come from a file at any alignment.
template <typename T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <typename T>
void write(void* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

/// A 16-bit IEEE format. It converts straight from double, since a stop at float would round twice.
struct ShortFloat {
  int fraction_bits;
  int bias;

  static constexpr unsigned kSign = 0x8000;
  unsigned infinity() const { return static_cast<unsigned>(2 * bias + 1) << fraction_bits; }

  double decode(uint16_t bits) const {
    const unsigned magnitude = bits & ~kSign;
    double value = std::numeric_limits<double>::quiet_NaN();
    if (magnitude == infinity()) {
      value = std::numeric_limits<double>::infinity();
    } else if (magnitude < infinity()) {
      const int exponent = std::max(static_cast<int>(magnitude >> fraction_bits), 1);
      value = std::ldexp(magnitude - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
    }
    return (bits & kSign) != 0 ? -value : value;
  }

  uint16_t encode(double value) const {
    const unsigned sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return sign | infinity() | (1U << (fraction_bits - 1));
    if (value == 0) return sign;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    if (exponent > bias) return sign | infinity();
    // The significand's leading one adds itself to the exponent field, as does a carry from rounding.
    const double significand = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    return sign | (((exponent + bias - 1) << fraction_bits) + static_cast<unsigned>(significand));
  }
};

constexpr ShortFloat kHalf{10, 15};
constexpr ShortFloat kBrainFloat{7, 127};

/// Rounds toward zero. C++ leaves NaN and values out of range undefined; here they give 0 and the limits.
int64_t truncate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

}  // namespace

size_t size_of(DType dtype) { return (bits_of(dtype) + 7) / 8; }
int bits_of(DType dtype) { return describe(dtype).bits; }
bool is_narrow(DType dtype) { return describe(dtype).kind == Kind::Narrow; }
bool is_float(DType dtype) { return describe(dtype).kind == Kind::Float; }
bool is_signed_integer(DType dtype) { return describe(dtype).kind == Kind::Signed; }
bool is_unsigned_integer(DType dtype) { return describe(dtype).kind == Kind::Unsigned; }
std::string_view name_of(DType dtype) { return describe(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t index = 0; index < kDescriptions.size(); ++index) {
    if (kDescriptions[index].name == name) return static_cast<DType>(index);
  }
  return std::nullopt;
}

double load_number(DType dtype, const void* element) {
  switch (dtype) {
    case DType::F16: return kHalf.decode(read<uint16_t>(element));
    case DType::BF16: return kBrainFloat.decode(read<uint16_t>(element));
    case DType::F32: return read<float>(element);
    case DType::F64: return read<double>(element);
    case DType::U64: return static_cast<double>(read<uint64_t>(element));
    default: break;
  }
  const int64_t value = load_integer(dtype, element);
  const NarrowFloat* format = narrow_float(dtype);
  return format != nullptr ? format->decode(static_cast<int>(value)) : static_cast<double>(value);
}

int64_t load_integer(DType dtype, const void* element) {
  switch (dtype) {
    case DType::Bool: return read<uint8_t>(element) != 0 ? 1 : 0;
    case DType::I2:
    case DType::I4:
    case DType::I8: return read<int8_t>(element);
    case DType::I16: return read<int16_t>(element);
    case DType::I32: return read<int32_t>(element);
    case DType::U8: return read<uint8_t>(element);
    case DType::U16: return read<uint16_t>(element);
    case DType::U32: return read<uint32_t>(element);
    case DType::String:
    case DType::I64:
    case DType::U64: return read<int64_t>(element);
    default: return is_narrow(dtype) ? read<uint8_t>(element) : truncate(load_number(dtype, element));
  }
}

void store_number(DType dtype, void* element, double value) {
  switch (dtype) {
    case DType::F16: return write(element, kHalf.encode(value));
    case DType::BF16: return write(element, kBrainFloat.encode(value));
    case DType::F32: return write(element, static_cast<float>(value));
    case DType::F64: return write(element, value);
    default: INGOT_BUG("store_number takes a float type, not {}", name_of(dtype));
  }
}

void store_integer(DType dtype, void* element, int64_t value) {
  INGOT_ASSERT(!is_float(dtype), "store_integer takes an integer type, not {}", name_of(dtype));
  if (dtype == DType::Bool) return write(element, value != 0);
  switch (size_of(dtype)) {
    case 1: return write(element, static_cast<uint8_t>(value));
    case 2: return write(element, static_cast<uint16_t>(value));
    case 4: return write(element, static_cast<uint32_t>(value));
    default: return write(element, value);
  }
}

}  // namespace ingot::runtime
