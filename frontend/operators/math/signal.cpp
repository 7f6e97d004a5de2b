// Fourier transforms. A tensor's last dimension holds a real part and, if its extent is 2, an imaginary one.
// They are computed in f64, since the small bins of a spectrum come from large terms that cancel.

#include <numbers>

#include "frontend/operators/common.h"
#include "frontend/operators/tensors/in_parallel.h"
#include "graph/ir/control_flow.h"
#include "tir/arith/estimate.h"

namespace ingot::frontend {
namespace {

/// Up to this length, a transform is one matmul.
constexpr int64_t kLongestDirect = 512;

/// An entry of the real 2x2 matrix that turns a number by `turns / length` of a circle: how much part `from`
/// of it adds to part `to`.
Expr rotation(const Expr& turns, const Expr& length, const Expr& from, const Expr& to) {
  const Expr angle = real(floor_mod(turns, length)) * real(2 * std::numbers::pi) / real(length);
  return if_else(equal(from, to), tir::apply(Op::Cos, {angle}),
                 tir::apply(Op::Sin, {angle}) * real(to - from));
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

/// Part `which` of the product of two complex numbers, each of which gives its parts.
Expr complex_product(const std::function<Expr(const Expr&)>& a, const std::function<Expr(const Expr&)>& b,
                     const Expr& which) {
  return a(0) * b(which) + a(1) * b(1 - which) * real(which * 2 - 1);
}

/// Stockham's form of the fast transform, which needs no reordering. Its inputs are the signals and half a
/// circle of turns. `visit_all` runs the independent steps of a pass.
void define_butterflies(
    Definition& definition,
    const std::function<Stmt(const Shape&, const std::function<Stmt(const Indices&)>&)>& visit_all) {
  const Buffer& signals = definition.input(0);
  const Expr& length = signals->shape[1];
  const Expr& half = definition.input(1)->shape[0];
  const Buffer result = definition.buffer("spectra", DType::F64, signals->shape);
  const auto pass = [&](const Buffer& sides, const Expr& from, const Expr& stride) {
    return visit_all({floor_div(half, stride), stride}, [&](const Indices& i) {
      const Expr position = i[0] * stride + i[1];
      const auto difference = [&](const Expr& part) {
        return sides({from, position, part}) - sides({from, position + half, part});
      };
      const auto turn = [&](const Expr& part) { return definition.input(1)({i[0] * stride, part}); };
      std::vector<Stmt> stores;
      for (const int part : {0, 1}) {
        stores.push_back(store(sides, {1 - from, position + i[0] * stride, part},
                               sides({from, position, part}) + sides({from, position + half, part})));
        stores.push_back(store(sides, {1 - from, position + i[0] * stride + stride, part},
                               complex_product(difference, turn, part)));
      }
      return sequence(stores);
    });
  };
  definition.procedure("butterflies", {signals->shape[0]}, [&](const Indices& row) {
    return with_buffer("sides", DType::F64, {2, length, 2}, [&](const Buffer& sides) {
      return with_cell("side", 0, [&](const Cell& side) {
        return sequence(
            {visit_all(
                 {length, 2},
                 [&](const Indices& i) { return store(sides, join({{0}, i}), signals(join({row, i}))); }),
             for_each_doubling(length,
                               [&](const Expr& stride) {
                                 return let("from", side.get(), [&](const Expr& from) {
                                   return sequence({pass(sides, from, stride), side.set(1 - from)});
                                 });
                               }),
             visit_all({length, 2}, [&](const Indices& i) {
               return store(result, join({row, i}), sides(join({{side.get()}, i})));
             })});
      });
    });
  });
  definition.output(result);
}

Value butterflies(Builder& builder, const Value& signals, const Value& turns) {
  const auto in_parallel = [](Definition& definition) {
    const int64_t members = std::clamp<int64_t>(tir::ample_estimate(definition.input(1)->shape[0]), 32, 256);
    define_butterflies(definition, std::bind_front(team_loops, members));
  };
  return builder.define(
      "butterflies", {signals, turns}, [](Definition& definition) { define_butterflies(definition, loops); },
      in_parallel)[0];
}

Value half_circle(Builder& builder, const Expr& length, int sign) {
  return generate(builder, "turns", {settle(builder, floor_div(length, 2)), 2},
                  [=](const Indices& i) { return rotation(i[0] * sign, length, 0, i[1]); });
}

/// The parts of an element of [rows, length, 1 or 2].
auto parts_at(const Buffer& signals, const Expr& row, const Expr& position) {
  return
      [=](const Expr& part) { return if_else(part < signals->shape[2], signals({row, position, part}), 0); };
}

Expr power_of_two_from(Builder& builder, const Expr& least) {
  const Expr exponent = cast(DType::I64, floor(log(real(least) - real(0.25)) / log(real(2.0)))) + 1;
  return settle(builder, tir::apply(Op::ShiftLeft, {1, exponent}));
}

/// Bluestein's method. Since jk = (j² + k² - (k - j)²) / 2, a transform of any length is a convolution with a
/// chirp, which transforms whose length is a power of two can do.
Value transform_by_chirp(Builder& builder, const Value& signals, const Expr& bins, int sign) {
  const Expr& rows = signals.shape()[0];
  const Expr& length = signals.shape()[1];
  const Expr padded = power_of_two_from(builder, length * 2 - 1);
  const Value turns = half_circle(builder, padded, -1);
  const auto fast = [&](const Value& input) { return butterflies(builder, input, turns); };
  const Value chirp = generate(builder, "chirp", {1, length, 2}, [=](const Indices& i) {
    return rotation(i[1] * i[1] * sign, length * 2, 0, i[2]);
  });
  const Value filter =
      compute(builder, "filter", {chirp}, {1, padded, 2}, [=](Definition& definition, const Indices& i) {
        const Expr distance = minimum(i[1], padded - i[1]);
        return if_else(distance < length,
                       definition.input(0)({0, distance, i[2]}) * real(1 - i[2] * 2) / real(padded), 0);
      });
  // `position` says which element of the first factor meets each of the second.
  const auto times = [&](const Value& first, const Value& second, const Expr& count,
                         const std::function<Expr(const Expr&)>& position) {
    return compute(builder, "complex_product", {first, second}, {rows, count, 2},
                   [=](Definition& definition, const Indices& i) {
                     const Expr product = complex_product(parts_at(definition.input(0), i[0], position(i[1])),
                                                          parts_at(definition.input(1), 0, i[1]), i[2]);
                     return if_else(i[1] < definition.input(1)->shape[1], product, 0);
                   });
  };
  const Value spectra =
      times(fast(times(signals, chirp, padded, std::identity())), fast(filter), padded, std::identity());
  // A second transform gives the inverse one backwards.
  return times(fast(spectra), chirp, bins,
               [=](const Expr& bin) { return select(equal(bin, 0), 0, padded - bin); });
}

Value transform_power_of_two(Builder& builder, const Value& signals, const Expr& bins, int sign) {
  const Value whole = compute(builder, "complex", {signals}, replaced(signals.shape(), 2, 2),
                              [](Definition& definition, const Indices& i) {
                                return parts_at(definition.input(0), i[0], i[1])(i[2]);
                              });
  const Value turns = half_circle(builder, signals.shape()[1], sign);
  return slice(builder, butterflies(builder, whole, turns), 1, {0, bins});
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
  if (length.is_integer()) return transform_by_chirp(builder, signals, bins, sign);
  const auto side = [&](auto method) {
    return [&, method](Builder& inner) { return std::vector{method(inner, signals, bins, sign)}; };
  };
  return branch(builder, equal(power_of_two_from(builder, length), length), side(transform_power_of_two),
                side(transform_by_chirp))[0];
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
