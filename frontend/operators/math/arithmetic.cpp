// Arithmetic, comparisons and logic on broadcast operands.

#include "frontend/operators/common.h"
#include "frontend/operators/text/strings.h"
#include "graph/ops/activations.h"

namespace ingot::frontend {
namespace {

/// Before opset 7, the second operand could name the axis at which it lines up with the first.
std::vector<Value> binary_operands(const Call& call) {
  const Value& left = comparable(call.input(0));
  const Value& right = call.input(1);
  if (call.opset >= 7) return {left, right};
  call.ignore({"axis"});
  if (!call.flag("broadcast") || !call.has("axis")) return {left, right};
  return {left, aligned(call.builder, right, call.axis(left.rank()), left.rank())};
}

template <Op op>
Results unary(const Call& call) {
  return apply(call.builder, op, {call.input(0)});
}

template <Op op>
Results binary(const Call& call) {
  return apply(call.builder, op, binary_operands(call));
}

Results convert_equal(const Call& call) {
  const std::vector<Value> operands = binary_operands(call);
  if (operands[0].dtype() == DType::String) return equal_strings(call.builder, operands[0], operands[1]);
  return apply(call.builder, Op::Equal, operands);
}

template <Op op>
Results swapped(const Call& call) {
  const std::vector<Value> operands = binary_operands(call);
  return apply(call.builder, op, {operands[1], operands[0]});
}

template <Op op>
Results variadic(const Call& call) {
  Value result;
  for (const Value& input : call.inputs())
    result = result ? apply(call.builder, op, {result, input}) : comparable(input);
  return result;
}

Results mean(const Call& call) {
  const Value sum = variadic<Op::Add>(call).data[0].tensor;
  return divide(call.builder, sum, graph::scalar(sum.dtype(), static_cast<double>(call.operands.size())));
}

/// The remainder that has the sign of the divisor, even where it is zero.
Expr floored_remainder(const Expr& dividend, const Expr& divisor) {
  const Expr rest = tir::apply(Op::Rem, {dividend, divisor});
  return select(equal(rest, 0), select(divisor < 0, like(rest, -0.0), like(rest, 0.0)),
                select(equal(rest < 0, divisor < 0), rest, rest + divisor));
}

Results modulo(const Call& call) {
  const std::vector<Value> operands = binary_operands(call);
  const DType dtype = operands[0].dtype();
  if (call.flag("fmod")) return apply(call.builder, Op::Rem, operands);
  if (!is_float(dtype)) return apply(call.builder, Op::FloorMod, operands);
  return map(call.builder, "floor_mod", operands,
             [&](const auto& x) { return cast(dtype, floored_remainder(widen(x[0]), widen(x[1]))); });
}

Results log_of_one_plus(const Call& call) {
  return map_real(call.builder, "log1p", call.input(0), graph::log_of_one_plus);
}

/// Near zero it divides out the error of rounding the power, by Kahan's method.
Results exp_minus_one(const Call& call) {
  return map_real(call.builder, "expm1", call.input(0), [](const Expr& x) {
    const Expr power = exp(x);
    return select(equal(power, 1), x, select(abs(x) < 1, (power - 1) * (x / log(power)), power - 1));
  });
}

/// Squares and multiplies, which stays exact past 2^53. With other exponents, a result that fits is 0 or ±1.
Expr integer_power(const Expr& base, const Expr& exponent) {
  constexpr int kExponentBits = 6;
  Expr result = like(base, 1);
  Expr square = base;
  for (int bit = 0; bit < kExponentBits; ++bit) {
    result = result * select(not_equal(exponent & (1 << bit), 0), square, like(base, 1));
    square = square * square;
  }
  return select(within(exponent, 1 << kExponentBits), result,
                cast(base.dtype(), pow(real(base), real(exponent))));
}

Results power(const Call& call) {
  Builder& builder = call.builder;
  const std::vector<Value> operands = binary_operands(call);
  const Value& base = operands[0];
  const DType dtype = base.dtype();
  // An exponent of higher rank adds dimensions, even if it has one element.
  const auto exponent = operands[1].rank() <= base.rank() ? constant_number(operands[1]) : std::nullopt;
  if (exponent == 1) return base;
  if (exponent == 2) return multiply(builder, base, base);
  if (exponent == 3)
    return map(builder, "cube", {base}, [&](const auto& x) {
      const Expr wide = widen(x[0]);
      return cast(dtype, wide * wide * wide);
    });
  if (is_float(dtype) && operands[1].dtype() == dtype) return apply(builder, Op::Pow, operands);
  return map(builder, "pow", operands, [&](const auto& x) {
    if (is_integer(dtype) && is_integer(x[1].dtype())) return integer_power(x[0], cast(DType::I64, x[1]));
    return cast(dtype, pow(real(x[0]), real(x[1])));
  });
}

Results reciprocal(const Call& call) {
  return divide(call.builder, graph::scalar(call.input(0).dtype(), 1), call.input(0));
}

Results erf(const Call& call) {
  if (is_float(call.input(0).dtype())) return unary<Op::Erf>(call);
  return map_real(call.builder, "erf", call.input(0), [](const Expr& x) { return tir::apply(Op::Erf, {x}); });
}

/// Integers are whole already.
template <Op op>
Results rounding(const Call& call) {
  return is_integer(call.input(0).dtype()) ? Results(call.input(0)) : unary<op>(call);
}

Results sign(const Call& call) {
  return map(call.builder, "sign", {comparable(call.input(0))}, [](const auto& x) {
    return select(x[0] > 0, like(x[0], 1), select(x[0] < 0, like(x[0], -1), x[0]));
  });
}

Results bit_shift(const Call& call) {
  const bool is_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return apply(call.builder, is_left ? Op::ShiftLeft : Op::ShiftRight, binary_operands(call));
}

Results where(const Call& call) {
  return apply(call.builder, Op::Select, {call.input(0), call.input(1), call.input(2)});
}

}  // namespace

OperatorTable arithmetic_operators() {
  return {
      {"Abs", unary<Op::Abs>},
      {"Acos", unary<Op::Acos>},
      {"Acosh", unary<Op::Acosh>},
      {"Add", binary<Op::Add>},
      {"And", binary<Op::And>},
      {"Asin", unary<Op::Asin>},
      {"Asinh", unary<Op::Asinh>},
      {"Atan", unary<Op::Atan>},
      {"Atanh", unary<Op::Atanh>},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<Op::And>},
      {"BitwiseNot", unary<Op::Not>},
      {"BitwiseOr", binary<Op::Or>},
      {"BitwiseXor", binary<Op::Xor>},
      {"Ceil", rounding<Op::Ceil>},
      {"Cos", unary<Op::Cos>},
      {"Cosh", unary<Op::Cosh>},
      {"Div", binary<Op::Div>},
      {"Equal", convert_equal},
      {"Erf", erf},
      {"Exp", unary<Op::Exp>},
      {"Expm1", exp_minus_one},
      {"Floor", rounding<Op::Floor>},
      {"Greater", swapped<Op::Less>},
      {"GreaterOrEqual", swapped<Op::LessEqual>},
      {"Less", binary<Op::Less>},
      {"LessOrEqual", binary<Op::LessEqual>},
      {"Log", unary<Op::Log>},
      {"Log1p", log_of_one_plus},
      {"Max", variadic<Op::Max>},
      {"Mean", mean},
      {"Min", variadic<Op::Min>},
      {"Mod", modulo},
      {"Mul", binary<Op::Mul>},
      {"Neg", unary<Op::Neg>},
      {"Not", unary<Op::Not>},
      {"Or", binary<Op::Or>},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Round", rounding<Op::Round>},
      {"Sign", sign},
      {"Sin", unary<Op::Sin>},
      {"Sinh", unary<Op::Sinh>},
      {"Sqrt", unary<Op::Sqrt>},
      {"Sub", binary<Op::Sub>},
      {"Sum", variadic<Op::Add>},
      {"Tan", unary<Op::Tan>},
      {"Tanh", unary<Op::Tanh>},
      {"Where", where},
      {"Xor", binary<Op::Xor>},
  };
}

}  // namespace ingot::frontend
