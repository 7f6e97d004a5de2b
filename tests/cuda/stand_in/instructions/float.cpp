// Floating-point arithmetic: sections 9.7.3 and 9.7.4 of the PTX ISA.
//
// The approximate instructions give the correctly rounded result here. A GPU's is a few ulp from that.

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "tests/cuda/stand_in/instructions/lanewise.h"

namespace ingot::stand_in {
namespace {

float as_float(Word bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
Word as_word(float value) { return std::bit_cast<uint32_t>(value); }

/// A number is preferred to a NaN, and -0 is less than +0.
double minimum(double a, double b) { return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a; }

struct Operation {
  std::string_view name;
  int arity;
  double (*compute)(double, double, double);
};

constexpr Operation kOperations[] = {
    {"add", 2, [](double a, double b, double) { return a + b; }},
    {"sub", 2, [](double a, double b, double) { return a - b; }},
    {"mul", 2, [](double a, double b, double) { return a * b; }},
    {"div", 2, [](double a, double b, double) { return a / b; }},
    {"fma", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"mad", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"min", 2, [](double a, double b, double) { return minimum(a, b); }},
    {"max", 2, [](double a, double b, double) { return -minimum(-a, -b); }},
    {"neg", 1, [](double a, double, double) { return -a; }},
    {"abs", 1, [](double a, double, double) { return std::abs(a); }},
    {"copysign", 2, [](double a, double b, double) { return std::copysign(b, a); }},
    {"rcp", 1, [](double a, double, double) { return 1 / a; }},
    {"sqrt", 1, [](double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", 1, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"sin", 1, [](double a, double, double) { return std::sin(a); }},
    {"cos", 1, [](double a, double, double) { return std::cos(a); }},
    {"lg2", 1, [](double a, double, double) { return std::log2(a); }},
    {"ex2", 1, [](double a, double, double) { return std::exp2(a); }},
    {"tanh", 1, [](double a, double, double) { return std::tanh(a); }},
};

/// Any operation on any float type, by way of doubles. For a directed rounding the host rounds the same way,
/// so rounding twice does no harm. Nor does it to nearest, except in the rarest fma; f32 has its own for
/// that.
struct General {
  const Operation* operation;
  const Type* type;
  Rounding rounding;
  bool flushes;
  bool saturates;
  bool keeps_nan;
  /// div.approx multiplies by a reciprocal that it flushes to zero.
  bool has_short_range;

  Word operator()(Word a, Word b, Word c) const {
    const Word low = element(a, b, c);
    return type->count == 1 ? low : low | element(a >> 16, b >> 16, c >> 16) << 16;
  }

  double input(Word bits) const { return decode(*type, flushes ? flush_to_zero(*type, bits) : bits); }

  Word element(Word a, Word b, Word c) const {
    const double x = input(a);
    double y = input(b);
    if (has_short_range && std::abs(y) > 0x1p126) y *= INFINITY;
    double value = keeps_nan && std::isunordered(x, y) ? NAN : operation->compute(x, y, input(c));
    if (saturates) value = value > 0 ? std::min(value, 1.0) : 0;
    const Word bits = encode(*type, value, rounding);
    return flushes ? flush_to_zero(*type, bits) : bits;
  }
};

Instruction with_host_rounding(Instruction instruction, Rounding rounding) {
  if (rounding == Rounding::NearestEven) return instruction;
  const int mode = rounding == Rounding::Zero   ? FE_TOWARDZERO
                   : rounding == Rounding::Down ? FE_DOWNWARD
                                                : FE_UPWARD;
  return {[mode, action = std::move(instruction.action)](Warp& warp, Mask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  }};
}

/// Most of the time of a model goes here.
#if defined(__x86_64__)
[[gnu::target_clones("fma", "default")]]
#endif
void fused_multiply_add(Word* result, const Word* a, const Word* b, const Word* c, Mask lanes) {
  Word values[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane)
    values[lane] = as_word(__builtin_fmaf(as_float(a[lane]), as_float(b[lane]), as_float(c[lane])));
  if (lanes == kAllLanes) {
    std::copy_n(values, kWarpSize, result);
  } else {
    for_lanes(lanes, [&](int lane) { result[lane] = values[lane]; });
  }
}

/// The common operations on f32, in the host's own arithmetic.
std::optional<Instruction> native(std::string_view name, Operands operands) {
  if (name == "add")
    return lanewise(operands, [](Word a, Word b) { return as_word(as_float(a) + as_float(b)); });
  if (name == "sub")
    return lanewise(operands, [](Word a, Word b) { return as_word(as_float(a) - as_float(b)); });
  if (name == "mul")
    return lanewise(operands, [](Word a, Word b) { return as_word(as_float(a) * as_float(b)); });
  if (name != "fma" && name != "mad") return std::nullopt;
  return Instruction{[=](Warp& warp, Mask lanes) {
    const auto [a, b, c, unused] = operands.sources;
    fused_multiply_add(warp[operands.result].data(), warp[a].data(), warp[b].data(), warp[c].data(), lanes);
  }};
}

}  // namespace

std::optional<Instruction> decode_float(Reader& reader) {
  const std::string_view name = reader.name();
  const Operation* operation = std::ranges::find(kOperations, name, &Operation::name);
  if (operation == std::end(kOperations)) return std::nullopt;
  const General general{
      .operation = operation,
      .type = &reader.type(),
      .rounding = reader.accept_rounding().value_or(Rounding::NearestEven),
      .flushes = reader.accept("ftz"),
      .saturates = reader.accept("sat"),
      .keeps_nan = (name == "min" || name == "max") && reader.accept("NaN"),
      .has_short_range = reader.accept_any({"approx", "full"}) == "approx" && name == "div",
  };
  const Operands operands = Operands::read(reader, operation->arity, general.type);
  std::optional<Instruction> instruction;
  if (general.type->name == "f32" && !general.flushes && !general.saturates)
    instruction = native(name, operands);
  return with_host_rounding(instruction ? *instruction : lanewise(operands, general), general.rounding);
}

}  // namespace ingot::stand_in
