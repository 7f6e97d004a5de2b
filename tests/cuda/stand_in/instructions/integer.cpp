// Integer arithmetic, logic and shifts: sections 9.7.1 and 9.7.8 of the PTX ISA.

#include <algorithm>
#include <bit>

#include "tests/cuda/stand_in/instructions/lanewise.h"

namespace ingot::stand_in {
namespace {

/// The upper half of the product of two extended values.
Word multiply_high(const Type& type, Word a, Word b) {
  if (type.bits < 64) return a * b >> type.bits;
  if (type.is_signed()) return static_cast<__int128>(static_cast<int64_t>(a)) * static_cast<int64_t>(b) >> 64;
  return static_cast<unsigned __int128>(a) * b >> 64;
}

Instruction multiply(Reader& reader) {
  const Type* type = &reader.type();
  const Extend extend(*type);
  const Operands operands = Operands::read(reader, reader.name() == "mad" ? 3 : 2);
  if (reader.accept("lo")) return lanewise(operands, [](Word a, Word b, Word c) { return a * b + c; });
  if (reader.accept("wide"))
    return lanewise(operands, [=](Word a, Word b, Word c) { return extend(a) * extend(b) + c; });
  if (!reader.accept("hi")) reader.unknown();
  return lanewise(operands,
                  [=](Word a, Word b, Word c) { return multiply_high(*type, extend(a), extend(b)) + c; });
}

Instruction divide(Reader& reader) {
  const Type& type = reader.type();
  const bool wants_remainder = reader.name() == "rem";
  return lanewise(reader, [=, extend = Extend(type), is_signed = type.is_signed()](Word a, Word b) {
    a = extend(a);
    b = extend(b);
    if (b == 0) return kPoison;  // The result is unspecified, but it does not trap.
    Word quotient = -a;
    if (!is_signed) {
      quotient = a / b;
    } else if (b != ~Word{0}) {
      quotient = static_cast<int64_t>(a) / static_cast<int64_t>(b);
    }
    return wants_remainder ? a - quotient * b : quotient;
  });
}

/// Shifts an extended value by any count.
Word shift_right(Word value, Word count, bool is_signed) {
  if (is_signed) return static_cast<int64_t>(value) >> std::min<Word>(count, 63);
  return count < 64 ? value >> count : 0;
}

Word shift_left(Word value, Word count) { return count < 64 ? value << count : 0; }

Word extract_field(const Type& type, Word value, Word position, Word length) {
  if (length == 0) return 0;
  const Word field = shift_right(Extend(type)(value), position, type.is_signed());
  const Word above = 64 - std::min<Word>(length, 64);
  return shift_right(field << above, above, type.is_signed());
}

Word insert_field(Word field, Word base, Word position, Word length) {
  const Word mask = shift_left(shift_left(1, length & 0xff) - 1, position & 0xff);
  return (base & ~mask) | (shift_left(field, position & 0xff) & mask);
}

Word permute_bytes(Word a, Word b, Word selectors) {
  const Word bytes = b << 32 | static_cast<uint32_t>(a);
  Word result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Word byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

Instruction funnel_shift(Reader& reader) {
  const std::string_view direction = reader.accept_any({"l", "r"});
  const std::string_view mode = reader.accept_any({"clamp", "wrap"});
  if (direction.empty() || mode.empty() || !reader.accept("b32")) reader.unknown();
  return lanewise(reader,
                  [is_left = direction == "l", clamps = mode == "clamp"](Word low, Word high, Word count) {
                    count = clamps ? std::min<uint32_t>(count, 32) : count % 32;
                    return (high << 32 | static_cast<uint32_t>(low)) >> (is_left ? 32 - count : count);
                  });
}

Instruction dot_product(Reader& reader) {
  const auto bytes_of = [](const Type& type) { return Extend(*find_type(type.is_signed() ? "s8" : "u8")); };
  const Extend left = bytes_of(reader.type());
  const Extend right = bytes_of(reader.type());
  return lanewise(reader, [=](Word a, Word b, Word sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += left(a >> shift) * right(b >> shift);
    return sum;
  });
}

Instruction find_leading_bit(Reader& reader) {
  const Type* type = &reader.type();
  return lanewise(reader, [=, wants_shift = reader.accept("shiftamt")](Word a) -> Word {
    a = Extend(*type)(a);
    const int width = std::bit_width(type->is_signed() && static_cast<int64_t>(a) < 0 ? ~a : a);
    return wants_shift && width != 0 ? type->bits - width : width - 1;
  });
}

/// Instructions whose only modifier is their type.
std::optional<Instruction> decode_plain(Reader& reader) {
  const std::string_view name = reader.name();
  const Type* type = &reader.type();
  const Extend extend(*type);
  const bool is_signed = type->is_signed();
  if (name == "add") return lanewise(reader, [](Word a, Word b) { return a + b; });
  if (name == "sub") return lanewise(reader, [](Word a, Word b) { return a - b; });
  if (name == "neg") return lanewise(reader, [](Word a) { return -a; });
  if (name == "abs") return lanewise(reader, [=](Word a) { return (a & type->sign_bit()) != 0 ? -a : a; });
  if (name == "min")
    return lanewise(reader, [=](Word a, Word b) { return extend.rank(a) < extend.rank(b) ? a : b; });
  if (name == "max")
    return lanewise(reader, [=](Word a, Word b) { return extend.rank(a) > extend.rank(b) ? a : b; });
  if (name == "and") return lanewise(reader, [](Word a, Word b) { return a & b; });
  if (name == "or") return lanewise(reader, [](Word a, Word b) { return a | b; });
  if (name == "xor") return lanewise(reader, [](Word a, Word b) { return a ^ b; });
  if (name == "not") return lanewise(reader, [](Word a) { return ~a; });
  if (name == "shl") return lanewise(reader, [](Word a, uint32_t count) { return shift_left(a, count); });
  if (name == "shr")
    return lanewise(reader, [=](Word a, uint32_t count) { return shift_right(extend(a), count, is_signed); });
  if (name == "popc") return lanewise(reader, [=](Word a) { return std::popcount(extend(a)); });
  if (name == "clz") return lanewise(reader, [=](Word a) { return type->bits - std::bit_width(extend(a)); });
  if (name == "bfe") {
    return lanewise(reader, [=](Word a, uint8_t start, uint8_t length) {
      return extract_field(*type, a, start, length);
    });
  }
  if (name == "bfi") return lanewise(reader, &insert_field);
  if (name == "prmt") return lanewise(reader, &permute_bytes);
  return std::nullopt;
}

/// add.cc and its kin, which libdevice uses for long arithmetic. The flag has a register of its own.
Instruction with_carry(Reader& reader, bool sets_carry) {
  const std::string_view name = reader.name();
  const Type* type = &reader.type();
  const bool multiplies = name.starts_with("mad");
  const std::string_view half = multiplies ? reader.accept_any({"lo", "hi"}) : "";
  if (multiplies && half.empty()) reader.unknown();
  const Operands operands = Operands::read(reader, multiplies ? 3 : 2);
  return {
      [=, takes_carry = name.ends_with('c'), subtracts = name.starts_with("sub")](Warp& warp, Mask lanes) {
        const Extend extend(*type);
        for_lanes(lanes, [&](int lane) {
          Word a = extend(warp[operands.sources[0]][lane]);
          Word b = extend(warp[operands.sources[1]][lane]);
          if (multiplies) {
            a = half == "hi" ? multiply_high(*type, a, b) : a * b;
            b = warp[operands.sources[2]][lane];
          }
          const __int128 other =
              static_cast<__int128>(b & type->mask()) + (takes_carry ? warp[kCarry][lane] & 1 : 0);
          const __int128 sum = (a & type->mask()) + (subtracts ? -other : other);
          warp[operands.result][lane] = static_cast<Word>(sum);
          if (sets_carry) warp[kCarry][lane] = sum >> type->bits != 0;
        });
      }};
}

}  // namespace

std::optional<Instruction> decode_integer(Reader& reader) {
  const std::string_view name = reader.name();
  if (const bool sets_carry = reader.accept("cc");
      sets_carry || name == "addc" || name == "subc" || name == "madc")
    return with_carry(reader, sets_carry);
  if (name == "mul" || name == "mad") return multiply(reader);
  if (name == "div" || name == "rem") return divide(reader);
  if (name == "shf") return funnel_shift(reader);
  if (name == "dp4a") return dot_product(reader);
  if (name == "bfind") return find_leading_bit(reader);
  return decode_plain(reader);
}

}  // namespace ingot::stand_in
