// Random numbers are a hash of an element's position and a key, so they need no state in kernels and do not
// depend on the number of threads. The VM draws a new key each time a node runs: a count if the node has a
// seed, and else one from the system.

#include <bit>
#include <numbers>

#include "frontend/operators/common.h"
#include "frontend/operators/tensors/in_parallel.h"
#include "graph/ir/control_flow.h"

namespace ingot::frontend {
namespace {

/// An element of SplitMix64's sequence. It starts a step after `state`, since the finaliser leaves zero as it
/// is.
Expr hash(const Expr& state, const Expr& steps) {
  const auto word = [](uint64_t bits) {
    return tir::integer_constant(DType::U64, static_cast<int64_t>(bits));
  };
  const auto fold = [](const Expr& x, int shift) {
    return tir::apply(Op::Xor, {x, tir::apply(Op::ShiftRight, {x, shift})});
  };
  const Expr start = state + (cast(DType::U64, steps) + word(1)) * word(0x9e3779b97f4a7c15);
  return fold(fold(fold(start, 30) * word(0xbf58476d1ce4e5b9), 27) * word(0x94d049bb133111eb), 31);
}

/// f64 numbers in [0, 1), with no more digits than `dtype` has, so that none rounds up to 1.
Value uniform(const Call& call, const Shape& shape, DType dtype = DType::F64) {
  Builder& builder = call.builder;
  const tir::Var key("key");
  const auto kind = call.has("seed") ? graph::Draw::Kind::Seeded : graph::Draw::Kind::Unseeded;
  builder.append({std::make_shared<const graph::Draw>(key, kind), {}, {}, builder.origins()});
  const int64_t seed = call.node.op_type == "Dropout" ? call.integer("seed", 0)
                                                      : std::bit_cast<int64_t>(call.number("seed", 0));
  const int digits = dtype == DType::BF16 ? 8 : dtype == DType::F16 ? 11 : dtype == DType::F32 ? 24 : 53;
  return generate(builder, "uniform", shape, [=](const Indices& i) {
    const Expr bits = hash(hash(tir::integer_constant(DType::U64, seed), key), tir::flatten_index(i, shape));
    return real(cast(DType::I64, tir::apply(Op::ShiftRight, {bits, 64 - digits}))) /
           real(int64_t{1} << digits);
  });
}

graph::TensorType requested_type(const Call& call) {
  if (call.node.op_type.ends_with("Like"))
    return {call.dtype("dtype", call.input(0).dtype()), call.input(0).shape()};
  return {call.dtype("dtype", DType::F32), settle(call.builder, graph::to_shape(call.integers("shape")))};
}

Results convert_random_uniform(const Call& call) {
  const graph::TensorType type = requested_type(call);
  const double low = call.number("low", 0);
  return map(call.builder, "stretch", {uniform(call, type.shape, type.dtype)}, [&](const auto& x) {
    return cast(type.dtype, x[0] * real(call.number("high", 1) - low) + real(low));
  });
}

/// By the method of Box and Muller.
Results convert_random_normal(const Call& call) {
  const graph::TensorType type = requested_type(call);
  return map(
      call.builder, "normal", {uniform(call, type.shape), uniform(call, type.shape)}, [&](const auto& x) {
        const DType dtype = type.dtype == DType::F64 ? DType::F64 : DType::F32;
        const Expr angle = cast(dtype, x[1] * real(2 * std::numbers::pi));
        const Expr standard = real(sqrt(log(cast(dtype, 1 - x[0])) * -2) * tir::apply(Op::Cos, {angle}));
        return cast(type.dtype, standard * real(call.number("scale", 1)) + real(call.number("mean", 0)));
      });
}

Results convert_bernoulli(const Call& call) {
  const Value& input = call.input(0);
  return map(call.builder, "bernoulli", {uniform(call, input.shape()), input},
             [&](const auto& x) { return cast(call.dtype("dtype", input.dtype()), x[0] < real(x[1])); });
}

/// From weights and uniform numbers, picks for each number the class at which the running total passes that
/// share.
void define_draws(Definition& definition) {
  const Buffer& weights = definition.input(0);
  const Buffer& shares = definition.input(1);
  const Expr& classes = weights->shape[1];
  const Buffer drawn = definition.buffer("drawn", DType::I64, shares->shape);
  definition.procedure("draw", {weights->shape[0]}, [&](const Indices& row) {
    return with_buffer("before", DType::F64, {classes + 1}, [&](const Buffer& before) {
      const Stmt add_up = loop("class", classes, [&](const Expr& i) {
        return store(before, {i + 1}, before({i}) + weights({row[0], i}));
      });
      const Stmt draw = loop("sample", shares->shape[1], [&](const Expr& sample) {
        const Expr mark = shares({row[0], sample}) * before({classes});
        return with_cell("first", 0, [&](const Cell& first) {
          return with_cell("span", classes, [&](const Cell& span) {
            const Expr half = floor_div(span.get(), 2);
            const Stmt halve = sequence(
                {first.set(first.get() + (half & -cast(DType::I64, before({first.get() + half}) <= mark))),
                 span.set(span.get() - half)});
            return sequence({loop("level", cast(DType::I64, log(real(classes)) / log(real(2.0))) + 2,
                                  [&](const Expr&) { return halve; }),
                             store(drawn, {row[0], sample}, first.get())});
          });
        });
      });
      return sequence({store(before, {0}, 0), add_up, draw});
    });
  });
  definition.output(drawn);
}

void define_draws_in_parallel(Definition& definition) {
  const Buffer& weights = definition.input(0);
  const Buffer& shares = definition.input(1);
  const Expr& classes = weights->shape[1];
  const Buffer totals = definition.buffer("totals", DType::F64, weights->shape);
  const graph::Combiner sum = combining_by(Op::Add, DType::F64);
  scan_in_parallel(
      definition,
      {join({weights->shape, {1}}), sum, [&](const Indices& at) { return Values{weights(part(at, 0, 2))}; }},
      [&](const Indices& at, const Values&, const Values& after) {
        return store(totals, part(at, 0, 2), after[0]);
      });
  const Buffer drawn = definition.buffer("drawn", DType::I64, shares->shape);
  definition.procedure("draw", shares->shape, [&](const Indices& at) {
    const auto is_passed = [&](const Expr& i, const Verdict& then) {
      return then(totals({at[0], i}) <= shares(at) * totals({at[0], classes - 1}));
    };
    return count_leading(classes - 1, is_passed,
                         [&](const Expr& chosen) { return store(drawn, at, chosen); });
  });
  definition.output(drawn);
}

Results convert_multinomial(const Call& call) {
  Builder& builder = call.builder;
  const Value logits = cast(builder, call.input(0, 2, 2), DType::F64);
  builder.require((logits.shape()[1] > 0) | equal(logits.shape()[0], 0), "there are no classes to draw from");
  // The difference of two infinite logits would be NaN.
  const Value weights =
      map(builder, "weight", {logits, reduce(builder, logits, Reduce::Kind::Max, {1}, true)},
          [](const auto& x) { return select(equal(x[0], x[1]), real(1.0), exp(x[0] - x[1])); });
  const Value shares = uniform(call, {logits.shape()[0], call.positive("sample_size", 1)});
  return cast(builder,
              builder.define("multinomial", {weights, shares}, define_draws, define_draws_in_parallel)[0],
              call.dtype("dtype", DType::I32));
}

Results convert_dropout(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  if (!call.has_input(2) || constant_number(call.input(2)) == 0) {
    call.ignore({"is_test", "ratio", "seed"});
    call.ignore_inputs({1});
    if (!call.wants_output(1)) return input;
    return {input,
            filled(builder, input.shape(), tir::constant(call.opset < 10 ? input.dtype() : DType::Bool, 1))};
  }
  const Value given = call.has_input(1) ? call.input(1) : graph::scalar(DType::F32, 0.5);
  const Value ratio =
      map(builder, "ratio", {reshape(builder, call.input(2), {}), reshape(builder, given, {})},
          [](const auto& x) { return select(x[0], real(x[1]), 0); });
  const Value is_kept = apply(builder, Op::LessEqual, {ratio, uniform(call, input.shape())});
  return {map(builder, "dropout", {input, is_kept, ratio},
              [&](const auto& x) { return cast(input.dtype(), select(x[1], real(x[0]) / (1 - x[2]), 0)); }),
          is_kept};
}

}  // namespace

OperatorTable random_operators() {
  return {
      {"Bernoulli", convert_bernoulli},
      {"Dropout", convert_dropout},
      {"Multinomial", convert_multinomial},
      {"RandomNormal", convert_random_normal},
      {"RandomNormalLike", convert_random_normal},
      {"RandomUniform", convert_random_uniform},
      {"RandomUniformLike", convert_random_uniform},
  };
}

}  // namespace ingot::frontend
