#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::stand_in {

enum class Kind : uint8_t { Bits, Unsigned, Signed, Float, Predicate };

/// A type of PTX. A packed type such as f16x2 is `count` elements of `bits` each, the first one lowest.
struct Type {
  std::string_view name;
  Kind kind;
  int bits;
  int exponent_bits = 0;
  int fraction_bits = 0;
  int count = 1;

  bool is_float() const { return kind == Kind::Float; }
  bool is_signed() const { return kind == Kind::Signed; }
  int bytes() const { return bits * count / 8; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  uint64_t sign_bit() const { return uint64_t{1} << (bits - 1); }
};

/// Null if there is no such type.
const Type* find_type(std::string_view name);

/// Makes 64 bits of an integer. It is smaller than a Type, for the closures that hold one.
class Extend {
 public:
  explicit Extend(const Type& type) : mask_(type.mask()), sign_(type.is_signed() ? type.sign_bit() : 0) {}

  uint64_t operator()(uint64_t value) const { return ((value & mask_) ^ sign_) - sign_; }
  /// A number whose unsigned order is the order of the type.
  uint64_t rank(uint64_t value) const { return (value & mask_) ^ sign_; }

 private:
  uint64_t mask_;
  uint64_t sign_;
};

enum class Rounding : uint8_t { NearestEven, Zero, Down, Up, NearestAway };

/// The value of the float in the low bits.
double decode(const Type& type, uint64_t bits);
/// The float that `value` rounds to. A NaN becomes the one with every bit set but the sign.
uint64_t encode(const Type& type, double value, Rounding rounding = Rounding::NearestEven);
/// The float that plus or minus `magnitude` times two to the `exponent` rounds to.
uint64_t encode_exact(const Type& type, bool is_negative, uint64_t magnitude, int exponent,
                      Rounding rounding);
/// What .ftz does: a subnormal float becomes a zero of the same sign.
uint64_t flush_to_zero(const Type& type, uint64_t bits);

}  // namespace ingot::stand_in
