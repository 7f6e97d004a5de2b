#include "graph/ops/reduction.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/ops/activations.h"
#include "graph/ops/movement.h"

namespace ingot::graph {
namespace {

/// Stages that work on each row, the last dimension, of one buffer.
class Rows {
 public:
  Rows(Definition& definition, const Buffer& input)
      : definition_(definition),
        outer_(input->shape.begin(), input->shape.end() - 1),
        length_(input->shape.back()) {}

  /// One value for each row. `term` gets the indices of an element.
  Buffer reduce(std::string name, Reducer reducer, const std::function<Expr(const Indices&)>& term) const {
    return definition_.reduce(std::move(name), outer_, reducer, {length_},
                              [&](Indices at, const Indices& column) {
                                at.push_back(column[0]);
                                return term(at);
                              });
  }
  Buffer compute(std::string name, const std::function<Expr(const Indices&)>& value) const {
    return definition_.compute(std::move(name), outer_, value);
  }
  Expr mean(const Expr& sum) const { return sum / tir::cast(sum.dtype(), length_); }

 private:
  Definition& definition_;
  Shape outer_;
  Expr length_;
};

/// The value that a per-row buffer has for the element at `indices`.
Expr of_row(const Buffer& buffer, const Indices& indices) {
  return buffer({indices.begin(), indices.end() - 1});
}

const Buffer& float_rows(const Definition& definition) {
  const Buffer& input = definition.input(0);
  if (!runtime::is_float(input->dtype) || input.rank() == 0) {
    throw Error("the input is {}, but must be rows of floats",
                to_string(TensorType{input->dtype, input->shape}));
  }
  return input;
}

}  // namespace

std::string Reduce::name() const {
  constexpr const char* kNames[] = {"sum", "mean", "product", "reduce_min", "reduce_max"};
  return kNames[static_cast<size_t>(kind)];
}

std::string Reduce::attributes() const { return fmt::format("axes=[{}]", fmt::join(axes, ", ")); }

void Reduce::define(Definition& definition) const {
  constexpr Reducer kReducers[] = {Reducer::Sum, Reducer::Sum, Reducer::Product, Reducer::Min, Reducer::Max};
  const Buffer& input = definition.input(0);
  // The kept dimensions and then the reduced ones, as a permutation of the input's.
  Permutation order = identity_permutation(input.rank());
  std::erase_if(order, [&](size_t axis) { return std::ranges::binary_search(axes, axis); });
  const Permutation kept_axes = order;
  order.insert(order.end(), axes.begin(), axes.end());
  const Shape kept = permute(input->shape, kept_axes);
  const Shape reduced = permute(input->shape, axes);

  const Buffer total = definition.reduce("total", kept, kReducers[static_cast<size_t>(kind)], reduced,
                                         [&](Indices at, const Indices& cell) {
                                           at.insert(at.end(), cell.begin(), cell.end());
                                           return widen(input(permute(at, inverse(order))));
                                         });
  Shape shape = input->shape;
  for (const size_t axis : axes) shape[axis] = 1;
  definition.output(definition.scatter(name(), shape, kept, [&](const Indices& at) {
    Indices place = at;
    place.resize(input.rank(), 0);
    const Expr value =
        kind == Kind::Mean ? total(at) / tir::cast(total->dtype, tir::product(reduced)) : total(at);
    return Placed{permute(place, inverse(order)), tir::cast(input->dtype, value)};
  }));
}

void Softmax::define(Definition& definition) const {
  definition.output(stages(definition, float_rows(definition)));
}

Buffer Softmax::stages(Definition& definition, const Buffer& input) const {
  const Rows rows(definition, input);
  const Buffer peak = rows.reduce("peak", Reducer::Max, [&](const Indices& at) { return widen(input(at)); });
  const auto shifted = [&](const Indices& at) { return widen(input(at)) - of_row(peak, at); };
  const Buffer weight = definition.compute(
      "weight", input->shape, [&](const Indices& at) { return tir::apply(tir::Op::Exp, {shifted(at)}); });
  const auto sum = [&](std::string name, const std::function<Expr(const Indices&)>& term) {
    return rows.reduce(std::move(name), Reducer::Sum, term);
  };
  Buffer factor;
  if (is_log) {
    // A peak weighs one, and would swallow small weights in a sum with them.
    const auto is_peak = [&](const Indices& at) { return tir::equal(shifted(at), 0); };
    const Buffer peaks =
        sum("peaks", [&](const Indices& at) { return tir::cast(weight->dtype, is_peak(at)); });
    const Buffer rest =
        sum("rest", [&](const Indices& at) { return tir::select(is_peak(at), 0, weight(at)); });
    factor = rows.compute("factor",
                          [&](const Indices& at) { return log_of_one_plus(rest(at) + (peaks(at) - 1)); });
  } else {
    const Buffer total = sum("total", [&](const Indices& at) { return weight(at); });
    factor = rows.compute("factor", [&](const Indices& at) { return 1 / total(at); });
  }
  return definition.compute(name(), input->shape, [&](const Indices& at) {
    return tir::cast(input->dtype,
                     is_log ? shifted(at) - of_row(factor, at) : weight(at) * of_row(factor, at));
  });
}

std::string Normalize::attributes() const { return fmt::format("epsilon={}", epsilon); }

void Normalize::define(Definition& definition) const {
  const Buffer& input = float_rows(definition);
  const Rows rows(definition, input);
  // The variance is taken about the mean, in a second pass: a difference of squares would cancel.
  Buffer mean;
  if (is_centred) {
    const Buffer total =
        rows.reduce("total", Reducer::Sum, [&](const Indices& at) { return widen(input(at)); });
    mean = rows.compute("mean", [&](const Indices& at) { return rows.mean(total(at)); });
  }
  const auto centred = [&](const Indices& at) {
    return mean ? widen(input(at)) - of_row(mean, at) : widen(input(at));
  };
  const Buffer squares =
      rows.reduce("squares", Reducer::Sum, [&](const Indices& at) { return centred(at) * centred(at); });
  const Buffer factor = rows.compute("factor", [&](const Indices& at) {
    return 1 / tir::apply(tir::Op::Sqrt, {rows.mean(squares(at)) + tir::constant(squares->dtype, epsilon)});
  });
  definition.output(definition.compute(name(), input->shape, [&](const Indices& at) {
    return tir::cast(input->dtype, centred(at) * of_row(factor, at));
  }));
}

Value reduce(Builder& builder, const Value& input, Reduce::Kind kind, std::vector<size_t> axes,
             bool keep_dims) {
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  if (axes.empty()) return input;
  if (axes.back() >= input.rank())
    throw Error("axis {} is out of range for {}", axes.back(), to_string(input.type()));
  Value result = builder.emit(Reduce(kind, axes), {input});
  if (keep_dims) return result;
  Shape shape = result.shape();
  for (size_t i = axes.size(); i-- > 0;) shape.erase(shape.begin() + static_cast<ptrdiff_t>(axes[i]));
  return reshape(builder, result, shape);
}

Value softmax(Builder& builder, const Value& input, size_t axis, bool is_log) {
  if (axis >= input.rank()) throw Error("axis {} is out of range for {}", axis, to_string(input.type()));
  Permutation order = identity_permutation(input.rank());
  std::rotate(order.begin() + static_cast<ptrdiff_t>(axis), order.begin() + static_cast<ptrdiff_t>(axis) + 1,
              order.end());
  return transpose(builder, builder.emit(Softmax(is_log), {transpose(builder, input, order)}),
                   inverse(order));
}

Value normalize(Builder& builder, const Value& input, size_t first_axis, double epsilon, bool is_centred) {
  if (first_axis > input.rank())
    throw Error("axis {} is out of range for {}", first_axis, to_string(input.type()));
  Shape rows(input.shape().begin(), input.shape().begin() + static_cast<ptrdiff_t>(first_axis));
  rows.push_back(tir::product(std::span(input.shape()).subspan(first_axis)));
  return reshape(builder, builder.emit(Normalize(epsilon, is_centred), {reshape(builder, input, rows)}),
                 input.shape());
}

}  // namespace ingot::graph
