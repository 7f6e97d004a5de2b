// Comparison, selection, moves and conversions: sections 9.7.6, 9.7.7 and 9.7.9 of the PTX ISA.

#include <algorithm>
#include <cmath>

#include "tests/cuda/stand_in/instructions/lanewise.h"

namespace ingot::stand_in {
namespace {

/// How two values can be related. A comparison is the set of these for which it holds.
enum Order : unsigned { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

unsigned read_comparison(Reader& reader) {
  const std::pair<std::string, unsigned> comparisons[] = {{"lt", kLess},
                                                          {"le", kLess | kEqual},
                                                          {"eq", kEqual},
                                                          {"gt", kGreater},
                                                          {"ge", kGreater | kEqual},
                                                          {"ne", kLess | kGreater},
                                                          {"lo", kLess},
                                                          {"ls", kLess | kEqual},
                                                          {"hi", kGreater},
                                                          {"hs", kGreater | kEqual},
                                                          {"nan", kUnordered},
                                                          {"num", kLess | kEqual | kGreater}};
  for (const auto& [name, orders] : comparisons) {
    if (reader.accept(name)) return orders;
    if (reader.accept(name + "u")) return orders | kUnordered;
  }
  reader.unknown();
}

template <typename T>
Order order_of(T a, T b) {
  return a < b ? kLess : a > b ? kGreater : a == b ? kEqual : kUnordered;
}

/// Runs instructions one after another.
Instruction sequence(std::vector<Instruction> steps) {
  if (steps.size() == 1) return steps[0];
  return {[steps = std::move(steps)](Warp& warp, Mask lanes) {
    for (const Instruction& step : steps) step.action(warp, lanes);
  }};
}

/// A packed type gives a predicate for each element.
Instruction set_predicate(Reader& reader) {
  const unsigned orders = read_comparison(reader);
  const Type* type = &reader.type();
  const std::vector<Slot> results = reader.destinations(type->count);
  const std::array<Slot, 4> sources{reader.source(type), reader.source(type)};
  if (!type->is_float()) {
    return lanewise({results[0], sources}, [=, extend = Extend(*type)](Word a, Word b) {
      return (orders >> ((extend.rank(a) >= extend.rank(b)) + (extend.rank(a) > extend.rank(b)))) & 1;
    });
  }
  const bool flushes = reader.accept("ftz");
  std::vector<Instruction> steps;
  for (int element = 0; element < type->count; ++element) {
    const auto value = [=, shift = 16 * element](Word bits) {
      return decode(*type, flushes ? flush_to_zero(*type, bits >> shift) : bits >> shift);
    };
    steps.push_back(lanewise({results[element], sources},
                             [=](Word a, Word b) { return (order_of(value(a), value(b)) & orders) != 0; }));
  }
  return sequence(std::move(steps));
}

/// Like setp, but true is 1.0 in a float and all ones in an integer.
Instruction set_number(Reader& reader) {
  const unsigned orders = read_comparison(reader);
  const Type& to = reader.type();
  const Type* from = &reader.type();
  if (!from->is_float() || from->count != 1) reader.unknown();
  return lanewise(
      reader,
      [=, truth = to.is_float() ? encode(to, 1) : ~Word{0}](Word a, Word b) {
        return (order_of(decode(*from, a), decode(*from, b)) & orders) != 0 ? truth : 0;
      },
      from);
}

/// With a list on one side, mov packs or unpacks a register, lowest part first.
Instruction move(Reader& reader) {
  const Type& type = reader.type();
  if (reader.length(0) == 1 && reader.length(1) == 1)
    return lanewise(reader, [](Word a) { return a; }, &type);
  const std::vector<Slot> results = reader.destinations(reader.length());
  const std::vector<Slot> sources = reader.sources(reader.length());
  if (results.size() + sources.size() != 3 && results.size() * sources.size() != 4) reader.unknown();
  const int bits = type.bits / static_cast<int>(results.size() * sources.size());
  return {[=](Warp& warp, Mask lanes) {
    for_lanes(lanes, [&](int lane) {
      Word whole = warp[sources.back()][lane];
      for (size_t i = sources.size() - 1; i-- > 0;)
        whole = whole << bits | (warp[sources[i]][lane] & ((Word{1} << bits) - 1));
      for (size_t i = 0; i < results.size(); ++i) warp[results[i]][lane] = whole >> i * bits;
    });
  }};
}

Instruction convert_address(Reader& reader) {
  const bool leaves_generic = reader.accept("to");
  const Space space = reader.space();
  if (space == Space::Generic || !reader.accept("u64")) reader.unknown();
  return lanewise(reader, [change = leaves_generic ? -window_of(space) : window_of(space)](Word a) {
    return a + change;
  });
}

double round_to_integer(double value, Rounding rounding) {
  if (rounding == Rounding::Zero) return std::trunc(value);
  if (rounding == Rounding::Down) return std::floor(value);
  return rounding == Rounding::Up ? std::ceil(value) : std::nearbyint(value);
}

/// An integer, clamped to a type's range and extended.
Word saturate(const Type& type, __int128 value) {
  const __int128 lowest = type.is_signed() ? -static_cast<__int128>(type.sign_bit()) : 0;
  return static_cast<Word>(std::clamp<__int128>(value, lowest, lowest + type.mask()));
}

struct Conversion {
  const Type* to;
  const Type* from;
  std::optional<Rounding> integer_rounding;
  std::optional<Rounding> rounding;
  bool flushes;
  bool saturates;
  bool is_relu;

  /// A packed result has its first source in the upper half.
  Word operator()(Word a, Word b) const {
    return to->count == 1 ? element(a) : element(a) << 16 | element(b);
  }

  Word element(Word bits) const {
    if (!from->is_float()) return from_integer(Extend(*from)(bits));
    double value = decode(*from, flushes && from->bits == 32 ? flush_to_zero(*from, bits) : bits);
    if (integer_rounding) value = round_to_integer(value, *integer_rounding);
    if (to->is_float()) return to_float(value);
    if (std::isnan(value)) return from->bits == 64 || to->bits == 64 ? Extend(*to)(to->sign_bit()) : 0;
    return saturate(*to, static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65)));
  }

  Word from_integer(Word value) const {
    const bool is_negative = from->is_signed() && static_cast<int64_t>(value) < 0;
    const Word magnitude = is_negative ? -value : value;
    if (!to->is_float()) return saturate(*to, is_negative ? -static_cast<__int128>(magnitude) : magnitude);
    return saturates ? to_float(is_negative ? 0 : static_cast<double>(magnitude))
                     : encode_exact(*to, is_negative, magnitude, 0, *rounding);
  }

  Word to_float(double value) const {
    if (saturates) value = value > 0 ? std::min(value, 1.0) : 0;
    if (is_relu && value < 0) value = 0;
    const Word bits = encode(*to, value, rounding.value_or(Rounding::NearestEven));
    return flushes && to->bits == 32 ? flush_to_zero(*to, bits) : bits;
  }
};

Instruction convert(Reader& reader) {
  const Conversion conversion{
      .to = &reader.type(),
      .from = &reader.type(),
      .integer_rounding = reader.accept_rounding("i"),
      .rounding = reader.accept("rna") ? Rounding::NearestAway : reader.accept_rounding(),
      .flushes = reader.accept("ftz"),
      .saturates = reader.accept("sat"),
      .is_relu = reader.accept("relu"),
  };
  const Type& to = *conversion.to;
  const Type& from = *conversion.from;
  const bool lacks_rounding = from.is_float() ? !to.is_float() && !conversion.integer_rounding
                                              : to.is_float() && !conversion.rounding;
  if (lacks_rounding || from.count != 1) reader.unknown();
  const Operands operands = Operands::read(reader, to.count, &from);
  if (from.is_float() || to.is_float() || conversion.saturates) return lanewise(operands, conversion);
  // The destination may be a wider register, which gets the extended value.
  return lanewise(operands, [widen = Extend(from), narrow = Extend(to)](Word a) { return narrow(widen(a)); });
}

}  // namespace

std::optional<Instruction> decode_data_movement(Reader& reader) {
  const std::string_view name = reader.name();
  if (name == "setp") return set_predicate(reader);
  if (name == "set") return set_number(reader);
  if (name == "mov") return move(reader);
  if (name == "cvt") return convert(reader);
  if (name == "cvta") return convert_address(reader);
  if (name != "selp") return std::nullopt;
  Operands operands = Operands::read(reader, 2, &reader.type());
  operands.sources[2] = reader.source();
  return lanewise(operands, [](Word a, Word b, Word predicate) { return b ^ ((a ^ b) & -(predicate & 1)); });
}

}  // namespace ingot::stand_in
