#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace ingot::runtime {

/// The type of a tensor's elements. Artifacts store these numbers, so new types go at the end.
enum class DType : uint8_t {
  // clang-format off
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64,
  // See `is_narrow`.
  I4, U4, I2, U2, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0, F4E2M1,
  // UTF-8 text. An element is an address: see runtime/core/strings.h.
  String,
  // clang-format on
};

/// Bytes that one element takes in memory. A bool is one byte that holds 0 or 1.
size_t size_of(DType dtype);
bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);
inline bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }
/// Whether it is one of the small types of quantization, which count as neither floats nor integers: they
/// are only stored, one element to a byte, and reinterpreted as bytes to be converted. The byte holds an
/// integer's value or a float's bits, and is what `load_integer` and `store_integer` see.
bool is_narrow(DType dtype);
/// The bits of an element that carry its value.
int bits_of(DType dtype);

/// "f32", "i64", "bool" and so on.
std::string_view name_of(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::F32 : DType::F64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1   ? DType::I8
           : sizeof(T) == 2 ? DType::I16
           : sizeof(T) == 4 ? DType::I32
                            : DType::I64;
  } else {
    return sizeof(T) == 1   ? DType::U8
           : sizeof(T) == 2 ? DType::U16
           : sizeof(T) == 4 ? DType::U32
                            : DType::U64;
  }
}

/// Reads one element of any type. A u64 past 2^63 comes back from `load_integer` as its bit pattern.
double load_number(DType dtype, const void* element);
int64_t load_integer(DType dtype, const void* element);
/// Writes one element. Floats round to nearest even; integers wrap; a bool becomes `value != 0`.
/// `store_number` takes float types only, and `store_integer` integers and bool.
void store_number(DType dtype, void* element, double value);
void store_integer(DType dtype, void* element, int64_t value);

}  // namespace ingot::runtime

namespace ingot {
using runtime::DType;
}
