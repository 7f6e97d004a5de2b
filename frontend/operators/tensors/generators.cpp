// Operators whose elements follow from their positions.

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

template <typename Element, typename Item>
Tensor list_tensor(const std::vector<Item>& items) {
  return Tensor::from<Element>({static_cast<int64_t>(items.size())}, {items.begin(), items.end()});
}

Tensor constant_tensor(const Call& call) {
  if (call.has("sparse_value")) return call.tensor("sparse_value");
  if (call.has("value_int")) return Tensor::from<int64_t>({}, {call.integer("value_int")});
  if (call.has("value_float"))
    return Tensor::from<float>({}, {static_cast<float>(call.number("value_float"))});
  if (call.has("value_ints")) return list_tensor<int64_t>(call.integers("value_ints"));
  if (call.has("value_floats")) return list_tensor<float>(call.numbers("value_floats"));
  if (call.has("value_string")) return Tensor::from_strings({}, {call.text("value_string")});
  if (const std::vector<std::string> strings = call.texts("value_strings"); call.has("value_strings"))
    return Tensor::from_strings({std::ssize(strings)}, strings);
  return call.tensor("value");
}

Results convert_constant(const Call& call) { return graph::constant(constant_tensor(call), call.node.name); }

Results convert_constant_of_shape(const Call& call) {
  const Value value =
      call.has("value") ? graph::constant(call.tensor("value").reshaped({})) : graph::scalar(DType::F32, 0);
  const Shape shape = settle(call.builder, call.integers_input(0));
  if (is_narrow(value.dtype()) || value.dtype() == DType::String)
    return broadcast_to(call.builder, value, shape);
  return filled(call.builder, shape, simplify(cast(value.dtype(), known_elements(value)->at(0))));
}

Results convert_range(const Call& call) {
  Builder& builder = call.builder;
  const DType dtype = call.input(0).dtype();
  const auto operand = [&](size_t index) {
    return is_float(dtype) ? number_of(builder, call.input(index)) : call.integer_input(index);
  };
  const Expr start = operand(0);
  const Expr limit = operand(1);
  const Expr delta = operand(2);
  if (!is_float(dtype) || delta.is(Op::Float)) builder.require(not_equal(delta, 0), "delta is 0");
  // Floats are worked out in f64, as ONNX Runtime and PyTorch do: up to 0.3f there are four steps of 0.1f.
  call.ignore({"stash_type"});
  const Expr count =
      is_float(dtype) ? cast(DType::I64, ceil((limit - start) / delta)) : -floor_div(start - limit, delta);
  return generate(builder, "range", {settle(builder, maximum(count, 0))},
                  [=](const Indices& i) { return cast(dtype, start + cast(start.dtype(), i[0]) * delta); });
}

Results convert_eye_like(const Call& call) {
  const Value& input = call.input(0, 2, 2);
  const DType dtype = call.dtype("dtype", input.dtype());
  const Expr diagonal = call.integer("k", 0);
  return generate(call.builder, "eye", input.shape(),
                  [=](const Indices& i) { return cast(dtype, equal(i[1] - i[0], diagonal)); });
}

Results convert_trilu(const Call& call) {
  const Value& input = call.input(0, 2);
  const Expr given = call.has_input(1) ? call.integer_input(1) : 0;
  const Expr diagonal = is_computed_size(given) ? given : tamed(given);
  const bool is_upper = call.flag("upper", true);
  const Value is_kept = generate(
      call.builder, "triangle", part(input.shape(), input.rank() - 2),
      [=](const Indices& i) { return is_upper ? i[1] - i[0] >= diagonal : i[1] - i[0] <= diagonal; });
  return apply(call.builder, Op::Select, {is_kept, input, graph::scalar(input.dtype(), 0)});
}

Results convert_one_hot(const Call& call) {
  Builder& builder = call.builder;
  const Value indices = cast(builder, call.input(0), DType::I64);
  const Value depths = cast(builder, call.input(1), DType::I64);
  const Expr depth = settle(builder, builder.elements(reshape(builder, depths, {}))[0]);
  require_shape(builder, call.input(2), {2}, "values");
  const size_t axis = call.axis(indices.rank() + 1, -1);
  const bool wraps = call.opset >= 11;
  return compute(builder, "one_hot", {indices, call.input(2)}, inserted(indices.shape(), axis, depth),
                 [=](Definition& definition, const Indices& i) {
                   const Expr index = definition.input(0)(removed(i, axis));
                   const Expr is_hot =
                       equal(wraps ? select(index < 0, index + depth, index) : index, i[axis]);
                   return select(is_hot, definition.input(1)({1}), definition.input(1)({0}));
                 });
}

}  // namespace

OperatorTable generator_operators() {
  return {
      {"Constant", convert_constant}, {"ConstantOfShape", convert_constant_of_shape},
      {"EyeLike", convert_eye_like},  {"OneHot", convert_one_hot},
      {"Range", convert_range},       {"Trilu", convert_trilu},
  };
}

}  // namespace ingot::frontend
