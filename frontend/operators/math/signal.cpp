// Fourier transforms. A tensor's last dimension holds a real part and, if its extent is 2, an imaginary one.
// They are computed in f64, since the small bins of a spectrum come from large terms that cancel.

#include <numbers>

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// Up to this length, a transform is one matmul.
constexpr int64_t kLongestDirect = 512;

/// An entry of the real 2x2 matrix that turns a number by `turns / length` of a circle: how much part `from`
/// of it adds to part `to`.
Expr rotation(const Expr& turns, const Expr& length, const Expr& from, const Expr& to) {
  const Expr angle = real(floor_mod(turns, length)) * real(2 * std::numbers::pi) / real(length);
  const Expr sine = tir::apply(Op::Sin, {angle});
  return select(equal(from, to), tir::apply(Op::Cos, {angle}), select(from < to, sine, -sine));
}

/// A divisor near the square root, or 1 for a prime.
int64_t balanced_factor(int64_t length) {
  int64_t best = 1;
  for (int64_t factor = 2; factor * factor <= length; ++factor) {
    if (length % factor == 0) best = factor;
  }
  return best;
}

Value transform(Builder& builder, const Value& signals, const Expr& bins, int sign);

/// Cooley and Tukey's step: transforms of length `first`, a turn of each result, and transforms of the rest.
Value transform_in_two_steps(Builder& builder, const Value& signals, int64_t first, int sign) {
  const Expr& rows = signals.shape()[0];
  const int64_t length = signals.shape()[1].integer();
  const int64_t second = length / first;
  const Expr& parts = signals.shape()[2];
  const Value columns =
      rearrange(builder, signals, {rows, first, second, parts}, {0, 2, 1, 3}, {rows * second, first, parts});
  const Value inner = reshape(builder, transform(builder, columns, first, sign), {rows, second, first, 2});
  const Value turns = generate(builder, "rotations", {first, second, 2, 2}, [=](const Indices& i) {
    return rotation(i[0] * i[1] * sign, length, i[2], i[3]);
  });
  const Value turned = combine(builder, "rotate", {inner, turns}, {rows, first, second, 2}, Reducer::Sum, {2},
                               [](Definition& definition, const Indices& i, const Indices& r) {
                                 return definition.input(0)({i[0], i[2], i[1], r[0]}) *
                                        definition.input(1)({i[1], i[2], r[0], i[3]});
                               });
  const Value outer = transform(builder, reshape(builder, turned, {rows * first, second, 2}), second, sign);
  return rearrange(builder, outer, {rows, first, second, 2}, {0, 2, 1, 3}, {rows, length, 2});
}

/// The first bins, [rows, bins, 2], of the unscaled transform of [rows, length, parts].
Value transform(Builder& builder, const Value& signals, const Expr& bins, int sign) {
  const Expr& rows = signals.shape()[0];
  const Expr& length = signals.shape()[1];
  const Expr& parts = signals.shape()[2];
  if (length.is_integer() && length.integer() <= kLongestDirect) {
    const Value matrix = generate(builder, "fourier_matrix", {length, parts, bins, 2}, [=](const Indices& i) {
      return rotation(i[0] * i[2] * sign, length, i[1], i[3]);
    });
    return reshape(builder,
                   matmul(builder, reshape(builder, signals, {rows, length * parts}),
                          reshape(builder, matrix, {length * parts, bins * 2})),
                   {rows, bins, 2});
  }
  if (const int64_t factor = length.is_integer() ? balanced_factor(length.integer()) : 1; factor > 1) {
    return slice(builder, transform_in_two_steps(builder, signals, factor, sign), 1, {0, bins});
  }
  // The plain sum, whose table is as long as the signal rather than its square.
  const Value turns = generate(builder, "rotations", {length, parts, 2},
                               [=](const Indices& i) { return rotation(i[0] * sign, length, i[1], i[2]); });
  return combine(builder, "fourier_sum", {signals, turns}, {rows, bins, 2}, Reducer::Sum, {length, parts},
                 [=](Definition& definition, const Indices& i, const Indices& r) {
                   return definition.input(0)({i[0], r[0], r[1]}) *
                          definition.input(1)({floor_mod(i[1] * r[0], length), r[1], i[2]});
                 });
}

/// Cuts signals, or pads them with zeros, to a length. With `is_half_spectrum`, the second half mirrors the
/// first.
Value fitted(Builder& builder, const Value& signals, const Expr& length, bool is_half_spectrum) {
  if (!is_half_spectrum && signals.shape()[1] == length) return signals;
  return compute(builder, "fit", {signals}, replaced(signals.shape(), 1, length),
                 [=](Definition& definition, const Indices& i) {
                   const Buffer& source = definition.input(0);
                   const Expr is_mirrored = tir::boolean(is_half_spectrum) & (i[1] * 2 > length);
                   const Expr position = select(is_mirrored, length - i[1], i[1]);
                   const Expr element =
                       if_else(position < source->shape[1], source(replaced(i, 1, position)), 0);
                   return select(is_mirrored & equal(i[2], 1), -element, element);
                 });
}

Value complex_input(const Call& call, size_t least_rank, size_t most_rank) {
  const Value& input = call.input(0, least_rank, most_rank);
  const int64_t parts = static_extent(input.shape().back(), "the last dimension");
  if (parts != 1 && parts != 2)
    throw Error("the last dimension must be 1 for real numbers or 2 for complex ones");
  return cast(call.builder, input, DType::F64);
}

Expr bin_count(const Expr& length, bool is_onesided) {
  return is_onesided ? simplify(floor_div(length, 2) + 1) : length;
}

Results convert_dft(const Call& call) {
  Builder& builder = call.builder;
  const Value input = complex_input(call, 2, SIZE_MAX);
  const Shape shape = removed(input.shape(), input.rank() - 1);
  const Expr& parts = input.shape().back();
  const Expr given =
      call.has_input(2) ? call.integer_input(2) : call.integer("axis", call.opset < 20 ? 1 : -2);
  builder.require(not_equal(given, -1), "the last dimension cannot be the axis");
  const Expr axis = simplify(select(given < 0, given + 1, given));
  const Shape around = around_axis(builder, shape, axis);
  const bool is_inverse = call.flag("inverse");
  const bool gives_real = is_inverse && call.flag("onesided");
  const Expr length = settle(builder, call.has_input(1) ? call.integer_input(1)
                                      : gives_real      ? 2 * around[1] - 2
                                                        : around[1]);
  builder.require(length > 0, "the length is 0");
  const Expr bins = bin_count(length, call.flag("onesided") && !is_inverse);

  const Value signals = rearrange(builder, input, join({around, {parts}}), {0, 2, 1, 3},
                                  {around[0] * around[2], around[1], parts});
  Value result = transform(builder, fitted(builder, signals, length, gives_real), bins, is_inverse ? 1 : -1);
  if (is_inverse) result = divide(builder, result, filled(builder, {}, real(length)));
  if (gives_real) result = slice(builder, result, 2, {0, 1});
  const Expr result_parts = result.shape()[2];
  return rearrange(builder, cast(builder, result, call.input(0).dtype()),
                   {around[0], around[2], bins, result_parts}, {0, 2, 1, 3},
                   join({settle(builder, on_axes({axis}, {bins}, shape)), {result_parts}}));
}

Results convert_stft(const Call& call) {
  Builder& builder = call.builder;
  // Torch exports a real signal without its last dimension.
  const Value signal = call.input(0).rank() == 2
                           ? aligned(builder, cast(builder, call.input(0), DType::F64), 0, 3)
                           : complex_input(call, 3, 3);
  const Shape& shape = signal.shape();
  const Expr step = settle(builder, call.integer_input(1));
  const Expr length = call.has_input(2)   ? call.input(2, 1, 1).shape()[0]
                      : call.has_input(3) ? settle(builder, call.integer_input(3))
                                          : shape[1];
  if (call.has_input(3))
    builder.require(equal(call.integer_input(3), length), "frame_length differs from the window's");
  builder.require((step > 0) & (length > 0) & (length <= shape[1]),
                  "frames of {} every {} do not fit a signal of {}", {length, step, shape[1]});
  const Expr count = settle(builder, floor_div(shape[1] - length, step) + 1);
  Value frames = compute(builder, "frames", {signal}, {shape[0], count, length, shape[2]},
                         [=](Definition& definition, const Indices& i) {
                           return definition.input(0)({i[0], i[1] * step + i[2], i[3]});
                         });
  if (call.has_input(2))
    frames = multiply(builder, frames, aligned(builder, cast(builder, call.input(2), DType::F64), 2, 4));
  const Expr bins = bin_count(length, call.flag("onesided", true));
  const Value spectra =
      transform(builder, reshape(builder, frames, {shape[0] * count, length, shape[2]}), bins, -1);
  return reshape(builder, cast(builder, spectra, call.input(0).dtype()), {shape[0], count, bins, 2});
}

Results convert_mel_weight_matrix(const Call& call) {
  Builder& builder = call.builder;
  const Expr bands = settle(builder, call.integer_input(0));
  const Expr length = settle(builder, call.integer_input(1));
  const Expr rate = number_of(builder, call.input(2));
  // The mel scale is proportional to log(1 + hertz / 700).
  const Expr low = log(number_of(builder, call.input(3)) / 700 + 1);
  const Expr high = log(number_of(builder, call.input(4)) / 700 + 1);
  const Value edges = generate(builder, "band_edges", {bands + 2}, [=](const Indices& i) {
    const Expr hertz = (exp(low + (high - low) * real(i[0]) / real(bands + 2)) - 1) * 700;
    return floor(hertz * real(length + 1) / rate);
  });
  const DType dtype = call.dtype("output_datatype", DType::F32);
  return compute(builder, "triangles", {edges}, {bin_count(length, true), bands},
                 [=](Definition& definition, const Indices& i) {
                   const auto edge = [&](int offset) { return definition.input(0)({i[1] + offset}); };
                   const Expr bin = real(i[0]);
                   const Expr foot = select(bin < edge(1), edge(0), edge(2));
                   return cast(dtype, select(equal(bin, edge(1)), real(1.0),
                                             select((bin > edge(0)) & (bin < edge(2)),
                                                    (bin - foot) / (edge(1) - foot), 0)));
                 });
}

}  // namespace

OperatorTable signal_operators() {
  return {{"DFT", convert_dft}, {"MelWeightMatrix", convert_mel_weight_matrix}, {"STFT", convert_stft}};
}

}  // namespace ingot::frontend
