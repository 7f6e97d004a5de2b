#include "graph/ops/quantized.h"

#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"

namespace ingot::graph {
namespace {

using Elements = std::vector<Expr>;

DType other_byte(DType dtype) { return dtype == DType::I8 ? DType::U8 : DType::I8; }

Expr as_i32(const Expr& element) {
  const DType dtype = element.dtype();
  if (!runtime::is_narrow(dtype)) return tir::cast(DType::I32, element);
  const bool is_signed = dtype == DType::I4 || dtype == DType::I2;
  return tir::cast(DType::I32, tir::reinterpret(is_signed ? DType::I8 : DType::U8, element));
}

Expr widened(const Elements& x) { return tir::cast(DType::I32, x[0]); }

Expr quantized(const Elements& x) {
  return tir::cast(x[2].dtype(), tir::apply(tir::Op::Round, {x[0] / x[1]}) + tir::cast(DType::F32, x[2]));
}

Expr dequantized(const Elements& x, DType dtype) {
  return tir::cast(dtype, tir::cast(DType::F32, as_i32(x[0]) - as_i32(x[2])) * tir::cast(DType::F32, x[1]));
}

Expr rescaled(const Elements& x) { return tir::cast(DType::F32, x[0]) * tir::cast(DType::F32, x[1]); }

Expr flipped(const Elements& x) {
  const Expr top_bit = tir::integer_constant(x[0].dtype(), 0x80);
  return tir::reinterpret(other_byte(x[0].dtype()), tir::apply(tir::Op::Xor, {x[0], top_bit}));
}

/// Whether the node is the map of `count` inputs with this label and this function.
bool is_map_of(const Node& node, std::string_view label, size_t count, const ElementFunction& function) {
  const auto* op = node.as<Elementwise>();
  return op != nullptr && op->label == label && op->arguments.size() == count &&
         op->body == function({op->arguments.begin(), op->arguments.end()});
}

/// The bytes that an i32 value was widened from, or null. A constant becomes `preferred` if it fits both.
Value before_widening(Builder& builder, const Value& value, DType preferred) {
  if (value.dtype() != DType::I32) return {};
  for (const DType dtype : {preferred, other_byte(preferred)}) {
    const double least = dtype == DType::I8 ? -128 : 0;
    if (value->data && lies_within(builder, value, least, least + 255)) return cast(builder, value, dtype);
  }
  const Node* node = builder.producer(value);
  const bool widens = node && is_map_of(*node, "cast", 1, widened);
  return widens && is_byte(node->inputs[0].dtype()) ? node->inputs[0] : Value();
}

Value unless_zero(const Builder& builder, const Value& zero_point) {
  return lies_within(builder, zero_point, 0, 0) ? Value() : zero_point;
}

/// Applies the transpose or reshape to the data, and so far as it can to the parameters.
std::optional<Quantized> moved(Builder& builder, const Node& node, Quantized numbers) {
  const size_t rank = numbers.data.rank();
  for (Value* parameter : {&numbers.zero_point, &numbers.scale}) {
    if (!*parameter) continue;
    if (is_single(*parameter)) {
      *parameter = reshape(builder, *parameter, {});
    } else if (node.as<Transpose>()) {
      const Shape aligned = joined(Shape(rank - parameter->rank(), 1), parameter->shape());
      *parameter = builder.add(node.op, {reshape(builder, *parameter, aligned)})[0];
    } else {
      return std::nullopt;
    }
  }
  numbers.data = builder.add(node.op, {numbers.data})[0];
  return numbers;
}

std::optional<Quantized> match(Builder& builder, const Value& value, int steps_left) {
  if (const Value data = before_widening(builder, value, DType::I8)) return Quantized{data};
  if (builder.producer(value) == nullptr || steps_left == 0) return std::nullopt;
  const Node node = *builder.producer(value);
  if (node.as<Transpose>() || node.as<Reshape>()) {
    const std::optional<Quantized> numbers = match(builder, node.inputs[0], steps_left - 1);
    return numbers ? moved(builder, node, *numbers) : std::nullopt;
  }
  if (!node.as<Elementwise>() || node.inputs.empty() || node.inputs[0].shape() != value.shape())
    return std::nullopt;
  if (std::optional<Quantized> numbers = as_dequantize(builder, node)) return numbers;

  if (value.dtype() != DType::I32 || !node.as<Elementwise>()->is(tir::Op::Sub)) return std::nullopt;
  const std::optional<Quantized> numbers = match(builder, node.inputs[0], steps_left - 1);
  if (!numbers || numbers->zero_point || numbers->scale) return std::nullopt;
  const Value zero_point = before_widening(builder, node.inputs[1], numbers->data.dtype());
  if (!zero_point || zero_point.dtype() != numbers->data.dtype()) return std::nullopt;
  return Quantized{numbers->data, unless_zero(builder, zero_point)};
}

/// Like `map`, which would evaluate a small weight on the spot, and so lose its integers.
Value map_of_integers(Builder& builder, std::string label, std::vector<Value> inputs,
                      const ElementFunction& function) {
  const auto has_data = [](const Value& input) { return input->data.has_value(); };
  if (inputs[0].rank() < 2 || !std::ranges::all_of(inputs, has_data))
    return map(builder, std::move(label), std::move(inputs), function);
  std::vector<Value> unknown;
  for (const Value& input : inputs) unknown.emplace_back(ValueInfo{.type = input.type()});
  Builder outline;
  const Node node = *outline.producer(map(outline, std::move(label), std::move(unknown), function));
  Value result(ValueInfo{.type = node.outputs[0].type(), .is_constant = true});
  builder.append({node.op, std::move(inputs), {result}, builder.origins()});
  return result;
}

Value zero_point_of(const Quantized& numbers) {
  return numbers.zero_point ? numbers.zero_point : constant(Tensor::zeros(numbers.data.dtype(), {}));
}

}  // namespace

Value quantize(Builder& builder, const Value& input, const Value& scale, const Value& zero_point) {
  return map(builder, "quantize", {input, scale, zero_point}, quantized);
}

bool is_quantize(const Node& node) {
  const auto is_f32 = [&](size_t index) { return node.inputs[index].dtype() == DType::F32; };
  return node.inputs.size() == 3 && is_f32(0) && is_f32(1) && is_byte(node.inputs[2].dtype()) &&
         is_map_of(node, "quantize", 3, quantized);
}

Value dequantize(Builder& builder, const Quantized& numbers, DType dtype) {
  return map_of_integers(builder, "dequantize", {numbers.data, numbers.scale, zero_point_of(numbers)},
                         [&](const Elements& x) { return dequantized(x, dtype); });
}

Value centre(Builder& builder, const Quantized& numbers) {
  const Value wide = map_of_integers(builder, "cast", {numbers.data}, widened);
  if (!numbers.zero_point) return wide;
  return apply(builder, tir::Op::Sub, {wide, cast(builder, numbers.zero_point, DType::I32)});
}

Value less_zero_point(Builder& builder, const Value& product, const Value& zero_point, const Value& sums) {
  const Value excess = apply(builder, tir::Op::Mul, {cast(builder, zero_point, DType::I32), sums});
  return apply(builder, tir::Op::Sub, {product, excess});
}

Value rescale(Builder& builder, const Value& product, const Value& scale) {
  return map(builder, "rescale", {product, scale}, rescaled);
}

bool is_rescale(const Node& node) { return is_map_of(node, "rescale", 2, rescaled); }

std::optional<Quantized> as_dequantize(const Builder& builder, const Node& node) {
  const auto element = [&](const Elements& x) { return dequantized(x, node.outputs[0].dtype()); };
  if (!is_map_of(node, "dequantize", 3, element)) return std::nullopt;
  return Quantized{node.inputs[0], unless_zero(builder, node.inputs[2]), node.inputs[1]};
}

std::optional<Quantized> as_quantized(Builder& builder, const Value& value) {
  constexpr int kMostSteps = 8;
  return match(builder, value, kMostSteps);
}

std::optional<std::pair<Quantized, Quantized>> byte_operands(Builder& builder, const Node& node) {
  if (node.outputs[0].dtype() != DType::I32) return std::nullopt;
  const std::optional<Quantized> left = as_quantized(builder, node.inputs[0]);
  const std::optional<Quantized> right = left ? as_quantized(builder, node.inputs[1]) : std::nullopt;
  return right && !left->scale && !right->scale ? std::optional(std::pair(*left, *right)) : std::nullopt;
}

bool suits_bytes(const Conv& conv, const Shape& weight) {
  constexpr int64_t kBytesInWord = 4;
  return static_shape(weight) && (conv.groups == 1 || weight[1].integer() % kBytesInWord == 0);
}

Quantized with_bytes(Builder& builder, const Quantized& numbers, DType dtype) {
  if (numbers.data.dtype() == dtype) return numbers;
  return {flip_sign(builder, numbers.data), unless_zero(builder, flip_sign(builder, zero_point_of(numbers))),
          numbers.scale};
}

Value flip_sign(Builder& builder, const Value& bytes) {
  const Value original = before_flip(builder, bytes);
  return original ? original : map(builder, "flip_sign", {bytes}, flipped);
}

Value before_flip(const Builder& builder, const Value& bytes) {
  const Node* node = builder.producer(bytes);
  const bool flips = node && node->inputs.size() == 1 && is_byte(node->inputs[0].dtype()) &&
                     is_map_of(*node, "flip_sign", 1, flipped);
  return flips ? node->inputs[0] : Value();
}

bool is_single(const Value& parameter) { return varies_only_along(parameter, 0); }

bool is_uniform(const Value& parameter, size_t axis) {
  return !parameter || parameter.rank() < axis || parameter.shape()[parameter.rank() - axis].is_integer(1);
}

bool varies_only_along(const Value& parameter, size_t axis) {
  for (size_t other = 1; parameter && other <= parameter.rank(); ++other) {
    if (other != axis && !is_uniform(parameter, other)) return false;
  }
  return true;
}

bool lies_within(const Builder& builder, Value value, double least, double greatest) {
  while (const Node* node = builder.producer(value)) {
    if (!node->as<Transpose>() && !node->as<Reshape>()) return false;
    value = node->inputs[0];
  }
  if (!value->data) return false;
  for (int64_t i = 0; i < value->data->size(); ++i) {
    const double element = value->data->number_at(i);
    if (!(element >= least && element <= greatest)) return false;
  }
  return true;
}

}  // namespace ingot::graph
