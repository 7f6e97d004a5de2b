// Operators that read or write at positions that come from data.

#include "frontend/operators/tensors/in_parallel.h"
#include "tir/ir/hints.h"

namespace ingot::frontend {
namespace {

Results convert_gather(const Call& call) {
  return gather(call.builder, call.input(0), call.input(1), call.axis(call.input(0).rank(), 0));
}

/// GatherElements and ScatterElements pair each index with the element at its own position, but for one axis.
size_t element_axis(const Call& call) {
  const Value& data = call.input(0);
  const Value& indices = call.input(1, data.rank(), data.rank());
  const size_t axis = call.axis(data.rank(), 0);
  for (size_t i = 0; i < data.rank(); ++i) {
    if (i == axis) continue;
    call.builder.require(indices.shape()[i] <= data.shape()[i],
                         "the indices have a dimension of {} where the data has {}",
                         {indices.shape()[i], data.shape()[i]});
  }
  return axis;
}

Indices element_position(Definition& definition, const Indices& i, size_t axis) {
  return replaced(i, axis,
                  wrapped_index(definition, definition.input(1)(i), definition.input(0)->shape[axis]));
}

Results convert_gather_elements(const Call& call) {
  const size_t axis = element_axis(call);
  require_indexable(call.builder, call.input(0).shape(), call.input(1).shape());
  return compute(call.builder, "gather_elements", {call.input(0), call.input(1)}, call.input(1).shape(),
                 [=](Definition& definition, const Indices& i) {
                   return definition.input(0)(element_position(definition, i, axis));
                 });
}

/// GatherND and ScatterND take a row of indices for each slice of the data. This is the shape of all the
/// slices.
Shape slices_shape(const Call& call, size_t batch_rank) {
  const Value& data = call.input(0, batch_rank);
  const Value& indices = call.input(1, batch_rank + 1);
  const size_t depth = static_extent(indices.shape().back(), "the last dimension of the indices");
  if (batch_rank + depth > data.rank()) throw Error("an index has {} coordinates, which is too many", depth);
  for (size_t i = 0; i < batch_rank; ++i) {
    call.builder.require(equal(indices.shape()[i], data.shape()[i]), "the batch sizes {} and {} differ",
                         {indices.shape()[i], data.shape()[i]});
  }
  return join({removed(indices.shape(), indices.rank() - 1), part(data.shape(), batch_rank + depth)});
}

Indices slice_position(Definition& definition, const Indices& i, size_t batch_rank) {
  const Buffer& indices = definition.input(1);
  const Indices row = part(i, 0, indices.rank() - 1);
  Indices position = part(i, 0, batch_rank);
  for (int64_t k = 0; k < indices->shape.back().integer(); ++k) {
    position.push_back(
        wrapped_index(definition, indices(join({row, {k}})), definition.input(0)->shape[position.size()]));
  }
  return join({position, part(i, row.size())});
}

Results convert_gather_nd(const Call& call) {
  const size_t batch_rank = normalize_axis(call.integer("batch_dims", 0), call.input(1).rank());
  const Shape shape = slices_shape(call, batch_rank);
  require_indexable(call.builder, call.input(0).shape(), shape);
  return compute(call.builder, "gather_nd", {call.input(0), call.input(1)}, shape,
                 [=](Definition& definition, const Indices& i) {
                   return definition.input(0)(slice_position(definition, i, batch_rank));
                 });
}

/// Where each update goes.
struct Position {
  std::function<Indices(Definition&, const Indices&)> of;
  /// The number of the updates' last axes that go to the data's last axes as they are.
  size_t slice_rank = 0;
  /// If no two updates that count can meet: whether one counts.
  std::function<Expr(Definition&, const Indices&)> counts;
};

/// The stages of a scatter, whose inputs are the data, something that gives positions, and the updates.
struct Scatter {
  /// Any number of updates may meet in one element, and their sum must not drift.
  Buffer start(Definition& definition, const std::function<void(const Buffer&)>& copy) const {
    const DType dtype = sums_floats ? DType::F64 : definition.input(0)->dtype;
    Buffer result = definition.buffer("scattered", dtype, definition.input(0)->shape);
    copy(result);
    if (dtype == definition.input(0)->dtype)
      definition.latest().annotations[tir::hint::kCopiesInput] = "true";
    definition.output(result);
    return result;
  }

  Stmt update(const Buffer& result, const Indices& target, const Expr& value) const {
    return store(result, target,
                 reduction ? tir::apply(*reduction, {result(target), cast(result->dtype, value)}) : value);
  }

  void in_order(Definition& definition) const {
    const Buffer& data = definition.input(0);
    const Buffer& updates = definition.input(2);
    const Buffer result = start(definition, [&](const Buffer& copy) {
      definition.procedure("copy", {}, [&](const Indices&) {
        return vector_loops(data->shape, [&](const Indices& i) { return store(copy, i, data(i)); });
      });
    });
    definition.procedure("scatter", {}, [&](const Indices&) {
      return (position.slice_rank > 0 ? vector_loops : loops)(updates->shape, [&](const Indices& i) {
        return update(result, position.of(definition, i), updates(i));
      });
    });
  }

  void in_parallel(Definition& definition) const {
    const Buffer& data = definition.input(0);
    const Buffer& updates = definition.input(2);
    const Buffer result = start(definition, [&](const Buffer& copy) {
      definition.procedure("copy", data->shape, [&](const Indices& i) { return store(copy, i, data(i)); });
    });
    if (position.counts) {
      return definition.procedure("scatter", updates->shape, [&](const Indices& i) {
        // The positions are checked even where they do not count.
        return let("place", tir::flatten_index(position.of(definition, i), data->shape),
                   [&](const Expr& place) {
                     return when(position.counts(definition, i),
                                 update(result, tir::unflatten_index(place, data->shape), updates(i)));
                   });
      });
    }
    const Shape slices = part(updates->shape, 0, updates.rank() - position.slice_rank);
    const Shape slice = part(updates->shape, slices.size());
    const auto at = [&](const Expr& index, const Expr& element) {
      return join({tir::unflatten_index(index, slices), tir::unflatten_index(element, slice)});
    };
    const Updates all{
        .count = definition.size(volume(slices)),
        .width = definition.size(volume(slice)),
        .place =
            [&](const Expr& index) {
              return tir::flatten_index(position.of(definition, at(index, 0)), data->shape);
            },
        .value = [&](const Expr& index,
                     const Expr& element) { return cast(result->dtype, updates(at(index, element))); },
        .reduction = reduction};
    scatter_in_parallel(definition, all, [&](const Expr& index, const Expr& element, const Expr& value) {
      return update(result, position.of(definition, at(index, element)), value);
    });
  }

  Position position;
  std::optional<Op> reduction;
  bool sums_floats;
};

/// Copies the data, then applies the updates in order, so that the last of two to one element wins.
Value scatter(const Call& call, const std::vector<Value>& inputs, const Position& position,
              const std::string& reduction = "none") {
  if (inputs[2].dtype() != inputs[0].dtype()) throw Error("the updates and the data differ in type");
  const bool is_bool = inputs[0].dtype() == DType::Bool;
  const Op op = reduction == "add"   ? (is_bool ? Op::Or : Op::Add)
                : reduction == "mul" ? (is_bool ? Op::And : Op::Mul)
                : reduction == "min" ? Op::Min
                                     : Op::Max;
  if (reduction != "none") comparable(inputs[0]);
  require_indexable(call.builder, inputs[0].shape(), inputs[2].shape());
  const DType dtype = inputs[0].dtype();
  const Scatter stages{position, reduction == "none" ? std::nullopt : std::optional(op),
                       op == Op::Add && is_float(dtype)};
  const Value scattered = call.builder.define("scatter", inputs, std::bind_front(&Scatter::in_order, stages),
                                              std::bind_front(&Scatter::in_parallel, stages))[0];
  return cast(call.builder, scattered, dtype);
}

/// Each element's mean with its updates. That of integers is rounded down.
Value scatter_means(const Call& call, const Position& position) {
  Builder& builder = call.builder;
  const DType dtype = comparable(call.input(0)).dtype();
  if (dtype == DType::Bool) throw Error("bools have no mean");
  const DType wide = is_float(dtype) ? DType::F64 : is_signed_integer(dtype) ? DType::I64 : DType::U64;
  const auto total = [&](const std::function<Value(const Value&)>& terms) {
    return scatter(call, {terms(call.input(0)), call.input(1), terms(call.input(2))}, position, "add");
  };
  const Value sums = total([&](const Value& x) { return cast(builder, x, wide); });
  const Value counts =
      total([&](const Value& x) { return filled(builder, x.shape(), tir::constant(wide, 1)); });
  return cast(builder, apply(builder, is_float(dtype) ? Op::Div : Op::FloorDiv, {sums, counts}), dtype);
}

Value scatter_and_reduce(const Call& call, const Position& position) {
  const std::string reduction = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction == "mean") return scatter_means(call, position);
  return scatter(call, {call.input(0), call.input(1), call.input(2)}, position, reduction);
}

Results convert_scatter_elements(const Call& call) {
  const size_t axis = element_axis(call);
  require_shape(call.builder, call.input(2), call.input(1).shape(), "the updates");
  return scatter_and_reduce(call, {[=](Definition& definition, const Indices& i) {
                              return element_position(definition, i, axis);
                            }});
}

Results convert_scatter_nd(const Call& call) {
  require_shape(call.builder, call.input(2), slices_shape(call, 0), "the updates");
  return scatter_and_reduce(
      call, {.of = [](Definition& definition, const Indices& i) { return slice_position(definition, i, 0); },
             .slice_rank = call.input(2).rank() + 1 - call.input(1).rank()});
}

Results convert_tensor_scatter(const Call& call) {
  Builder& builder = call.builder;
  const Value& cache = call.input(0, 2);
  const Value& update = call.input(1, cache.rank(), cache.rank());
  const size_t axis = call.axis(cache.rank(), -2);
  if (axis == 0) throw Error("the sequence axis cannot be the batch axis");
  require_shape(builder, update, replaced(cache.shape(), axis, update.shape()[axis]), "the update");
  const Value starts = call.has_input(2) ? call.input(2) : filled(builder, {cache.shape()[0]}, 0);
  require_shape(builder, starts, {cache.shape()[0]}, "write_indices");
  const bool is_circular = call.choice("mode", {"linear", "circular"}) == "circular";
  const auto place = [=](Definition& definition, const Indices& i) {
    const Expr& length = definition.input(0)->shape[axis];
    const Expr target = cast(DType::I64, definition.input(1)({i[0]})) + i[axis];
    return replaced(i, axis,
                    is_circular ? floor_mod(target, length)
                                : definition.checked(target, length, "the update runs past the cache"));
  };
  // An update that goes all the way round a circular cache overwrites its own start.
  const auto counts = [=](Definition& definition, const Indices& i) {
    const Expr& length = definition.input(0)->shape[axis];
    return is_circular ? definition.input(2)->shape[axis] <= i[axis] + length
                       : within(cast(DType::I64, definition.input(1)({i[0]})) + i[axis], length);
  };
  return scatter(call, {cache, starts, update}, {place, cache.rank() - 1 - axis, counts});
}

Results convert_reverse_sequence(const Call& call) {
  const Value& input = call.input(0, 2);
  const size_t time = normalize_axis(call.integer("time_axis", 0), input.rank());
  const size_t batch = normalize_axis(call.integer("batch_axis", 1), input.rank());
  require_shape(call.builder, call.input(1), {input.shape()[batch]}, "sequence_lens");
  return compute(call.builder, "reverse_sequence", {input, call.input(1)}, input.shape(),
                 [=](Definition& definition, const Indices& i) {
                   const Expr length = definition.checked(cast(DType::I64, definition.input(1)({i[batch]})),
                                                          definition.input(0)->shape[time] + 1,
                                                          "a sequence length is out of range");
                   return definition.input(0)(
                       replaced(i, time, select(i[time] < length, length - 1 - i[time], i[time])));
                 });
}

}  // namespace

OperatorTable indexing_operators() {
  return {
      {"Gather", convert_gather},
      {"GatherElements", convert_gather_elements},
      {"GatherND", convert_gather_nd},
      {"ReverseSequence", convert_reverse_sequence},
      {"Scatter", convert_scatter_elements},
      {"ScatterElements", convert_scatter_elements},
      {"ScatterND", convert_scatter_nd},
      {"TensorScatter", convert_tensor_scatter},
  };
}

}  // namespace ingot::frontend
