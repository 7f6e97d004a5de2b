// Operators that combine the elements along some axes.

#include "frontend/operators/tensors/in_parallel.h"
#include "tir/arith/estimate.h"

namespace ingot::frontend {
namespace {

/// Reduces a tensor over axes that stay in the result.
using Reduction = Value (*)(Builder&, const Value&, const std::vector<size_t>&);

template <Reduce::Kind kind>
Value plain(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  return reduce(builder, comparable(input), kind, axes, true);
}

constexpr Reduction sum = plain<Reduce::Kind::Sum>;

Value sum_of_magnitudes(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  return sum(builder, apply(builder, Op::Abs, {input}), axes);
}

Value sum_of_squares(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  const Value wide = widened(builder, input);
  return sum(builder, multiply(builder, wide, wide), axes);
}

/// For a reduction whose result may fit an integer type, though the sum on the way to it does not.
Value as_reals(Builder& builder, const Value& input) {
  return is_integer(input.dtype()) ? cast(builder, input, DType::F64) : widened(builder, input);
}

/// Exact, and rounded toward zero. The sum of 64-bit integers has no wider type to go to, so each is divided
/// by the count first, and the remainders are summed apart.
Value mean_of_integers(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  if (bits_of(input.dtype()) < 64)
    return plain<Reduce::Kind::Mean>(builder, cast(builder, input, DType::I64), axes);
  const Value count = filled(builder, {}, cast(input.dtype(), volume(graph::permute(input.shape(), axes))));
  const auto total = [&](Op op) { return sum(builder, apply(builder, op, {input, count}), axes); };
  return map(builder, "mean", {total(Op::FloorDiv), total(Op::FloorMod), count}, [](const auto& x) {
    const Expr floored = x[0] + floor_div(x[1], x[2]);
    return select((floored < 0) & not_equal(floor_mod(x[1], x[2]), 0), floored + 1, floored);
  });
}

Value mean(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  return (is_integer(input.dtype()) ? mean_of_integers : plain<Reduce::Kind::Mean>)(builder, input, axes);
}

Value euclidean_norm(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  return map_real(builder, "sqrt", sum_of_squares(builder, as_reals(builder, input), axes), sqrt);
}

Value log_of_sum(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  return map_real(builder, "log", sum(builder, as_reals(builder, input), axes), log);
}

Value log_sum_exp(Builder& builder, const Value& input, const std::vector<size_t>& axes) {
  const Value wide = as_reals(builder, input);
  // Taking out the largest term keeps exp from overflowing. An infinite one would give NaN.
  const Value shift = map_real(builder, "finite", plain<Reduce::Kind::Max>(builder, wide, axes),
                               [](const Expr& x) { return select(abs(x) < tir::highest(x.dtype()), x, 0); });
  const Value terms = apply(builder, Op::Exp, {subtract(builder, wide, shift)});
  return add(builder, log_of_sum(builder, terms, axes), shift);
}

template <Reduction reduction>
Results convert_reduce(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const size_t rank = input.rank();
  std::vector<Expr> axes = call.integers("axes", 1);
  if (!call.flag("noop_with_empty_axes") && axes.empty()) {
    for (size_t i = 0; i < rank; ++i) axes.emplace_back(static_cast<int64_t>(i));
  }
  if (axes.size() > rank) throw Error("there are more axes than dimensions");
  const std::vector<Expr> flags = axis_flags(builder, axes, rank);

  // A dimension that may or may not be reduced is split in two, a kept one and a reduced one. At run time,
  // one of them has extent one.
  Shape split;
  Shape kept;
  std::vector<size_t> reduced;
  for (size_t i = 0; i < rank; ++i) {
    kept.push_back(settle(builder, select(flags[i], 1, input.shape()[i])));
    if (!flags[i].is_integer(1)) split.push_back(kept[i]);
    if (flags[i].is_integer(0)) continue;
    reduced.push_back(split.size());
    split.push_back(settle(builder, select(flags[i], input.shape()[i], 1)));
  }
  const Value result =
      cast(builder, reduction(builder, reshape(builder, input, split), reduced), input.dtype());
  if (call.flag("keepdims", true)) return reshape(builder, result, kept);
  return reshape(builder, result, unflagged(builder, input.shape(), flags, rank - axes.size()));
}

template <Reduce::Kind kind>
Results convert_arg(const Call& call) {
  const size_t axis = call.axis(call.input(0).rank(), 0);
  const Value result =
      extreme_position(call.builder, call.input(0), axis, kind, call.flag("select_last_index"));
  call.builder.require((call.input(0).shape()[axis] > 0) | equal(volume(result.shape()), 0),
                       "the axis is empty");
  return call.flag("keepdims", true) ? result : reshape(call.builder, result, removed(result.shape(), axis));
}

/// Before opset 13, these operators worked on all the dimensions from the axis on, as one.
Value along_axis(const Call& call, const std::function<Value(const Value&, size_t)>& operation) {
  const Value& input = call.input(0);
  const size_t axis = call.axis(input.rank(), call.opset >= 13 || input.rank() == 1 ? -1 : 1);
  if (call.opset >= 13) return operation(input, axis);
  const Shape rows = join({part(input.shape(), 0, axis), {volume(part(input.shape(), axis))}});
  return reshape(call.builder, operation(reshape(call.builder, input, rows), axis), input.shape());
}

template <bool is_log>
Results convert_softmax(const Call& call) {
  return along_axis(
      call, [&](const Value& input, size_t axis) { return softmax(call.builder, input, axis, is_log); });
}

Results convert_hardmax(const Call& call) {
  return along_axis(call, [&](const Value& input, size_t axis) {
    const Value position = extreme_position(call.builder, input, axis, Reduce::Kind::Max);
    return compute(call.builder, "hardmax", {position}, input.shape(),
                   [axis, dtype = input.dtype()](Definition& definition, const Indices& i) {
                     return cast(dtype, equal(definition.input(0)(replaced(i, axis, 0)), i[axis]));
                   });
  });
}

/// For a product of floats, a second value says whether any term is infinite. If not, an infinite product of
/// a stretch has only overflowed, which must not spoil a zero before it.
graph::Combiner cumulative_combiner(Op op, DType dtype) {
  if (op != Op::Mul || !is_float(dtype)) return combining_by(op, dtype);
  return {{tir::constant(dtype, 1), tir::boolean(false)}, [](const Values& a, const Values& b) {
            const Expr keeps_zero = equal(a[0], 0) & equal(abs(b[0]), tir::highest(b[0].dtype())) & ~b[1];
            return Values{select(keeps_zero, a[0], a[0] * b[0]), a[1] | b[1]};
          }};
}

template <Op op>
Results convert_cumulative(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 1);
  const Value lines = reshape(builder, input, around_axis(builder, input.shape(), call.integer_input(1)));
  const bool is_reversed = call.flag("reverse");
  const bool is_exclusive = call.flag("exclusive");
  const auto define = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Shape& shape = source->shape;
    const Buffer result = definition.buffer("cumulative", source->dtype, shape);
    // A running total of floats would round ever more of each term away.
    const DType wide = is_float(source->dtype) ? DType::F64 : source->dtype;
    const Expr identity = tir::constant(wide, op == Op::Mul ? 1 : 0);
    // Neighbouring lines advance together.
    const int64_t abreast = std::min(tir::estimate(shape[2]), 16 * kLanes);
    definition.procedure("accumulate", {shape[0], ceil_div(shape[2], abreast)}, [&](const Indices& lines) {
      const Expr first = lines[1] * abreast;
      const Shape width{simplify(minimum(shape[2] - first, abreast))};
      return with_buffer("totals", wide, {abreast}, [&](const Buffer& totals) {
        const Stmt steps = loop("step", shape[1], [&](const Expr& step) {
          return (abreast == 1 ? loops : vector_loops)(width, [&](const Indices& line) {
            const Indices i{lines[0], is_reversed ? shape[1] - 1 - step : step, first + line[0]};
            const Stmt update = store(totals, line, tir::apply(op, {totals(line), cast(wide, source(i))}));
            const Stmt write = store(result, i, totals(line));
            return is_exclusive ? sequence({write, update}) : sequence({update, write});
          });
        });
        return sequence(
            {loops({abreast}, [&](const Indices& line) { return store(totals, line, identity); }), steps});
      });
    });
    definition.output(result);
  };
  const auto in_parallel = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Buffer result = definition.buffer("cumulative", source->dtype, source->shape);
    const DType wide = is_float(source->dtype) ? DType::F64 : source->dtype;
    const graph::Combiner combiner = cumulative_combiner(op, wide);
    const auto place = [&](const Indices& at) {
      return is_reversed ? replaced(at, 1, source->shape[1] - 1 - at[1]) : at;
    };
    const auto term = [&](const Indices& at) {
      const Expr value = cast(wide, source(place(at)));
      return combiner.identities.size() == 1 ? Values{value}
                                             : Values{value, equal(abs(value), tir::highest(wide))};
    };
    scan_in_parallel(definition, {source->shape, combiner, term},
                     [&](const Indices& at, const Values& before, const Values& after) {
                       return store(result, place(at), (is_exclusive ? before : after)[0]);
                     });
    definition.output(result);
  };
  return reshape(builder, builder.define("cumulative", {lines}, define, in_parallel)[0], input.shape());
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"ArgMax", convert_arg<Reduce::Kind::Max>},
      {"ArgMin", convert_arg<Reduce::Kind::Min>},
      {"CumProd", convert_cumulative<Op::Mul>},
      {"CumSum", convert_cumulative<Op::Add>},
      {"Hardmax", convert_hardmax},
      {"LogSoftmax", convert_softmax<true>},
      {"ReduceL1", convert_reduce<sum_of_magnitudes>},
      {"ReduceL2", convert_reduce<euclidean_norm>},
      {"ReduceLogSum", convert_reduce<log_of_sum>},
      {"ReduceLogSumExp", convert_reduce<log_sum_exp>},
      {"ReduceMax", convert_reduce<plain<Reduce::Kind::Max>>},
      {"ReduceMean", convert_reduce<mean>},
      {"ReduceMin", convert_reduce<plain<Reduce::Kind::Min>>},
      {"ReduceProd", convert_reduce<plain<Reduce::Kind::Product>>},
      {"ReduceSum", convert_reduce<sum>},
      {"ReduceSumSquare", convert_reduce<sum_of_squares>},
      {"Softmax", convert_softmax<false>},
  };
}

}  // namespace ingot::frontend
