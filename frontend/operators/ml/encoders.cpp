// The operators of ai.onnx.ml that replace each element by what a list of keys says of it.

#include <cstring>
#include <numeric>

#include "frontend/operators/ml/keys.h"
#include "frontend/operators/text/strings.h"

namespace ingot::frontend {
namespace {

/// The elements of some vectors of one dtype, one after another.
Tensor concatenated(const Tensor& front, const Tensor& back) {
  const Tensor both = Tensor::empty(front.dtype(), {front.size() + back.size()});
  auto* const bytes = static_cast<std::byte*>(both.data());
  std::memcpy(bytes, front.data(), front.bytes());
  std::memcpy(bytes + front.bytes(), back.data(), back.bytes());
  return both.clone();  // Strings get text of their own.
}

Tensor reversed(const Tensor& vector) {
  const Tensor result = Tensor::empty(vector.dtype(), vector.shape());
  const size_t step = size_of(vector.dtype());
  const size_t bytes = vector.bytes();
  for (size_t offset = 0; offset < bytes; offset += step) {
    std::memcpy(static_cast<std::byte*>(result.data()) + offset,
                static_cast<const std::byte*>(vector.data()) + bytes - step - offset, step);
  }
  return result.clone();
}

/// What an input that is no key becomes. A node may also state the defaults of other dtypes.
Tensor default_of(const Call& call, DType dtype) {
  call.ignore({"default_string", "default_float", "default_int64"});
  if (call.has("default_tensor")) {
    const Tensor given = call.tensor("default_tensor");
    if (given.dtype() != dtype || given.size() != 1)
      throw Refusal(R"("default_tensor" is {}, but must be one {})", given.type_name(), name_of(dtype));
    return given;
  }
  if (dtype == DType::String) return Tensor::from_strings({}, {call.text("default_string", "_Unused")});
  if (is_float(dtype)) return *graph::scalar(dtype, call.number("default_float", -0.0))->data;
  const Tensor integer = Tensor::empty(dtype, {});
  store_integer(dtype, integer.data(), call.integer("default_int64", -1));
  return integer;
}

/// Replaces each element of the input with the value of the last key that equals it.
Value encode(const Call& call, const Tensor& keys, const Tensor& values) {
  if (keys.size() != values.size())
    throw Refusal("it has {} keys, but {} values", keys.size(), values.size());
  // The position -1 counts from the end.
  const Value table = graph::constant(concatenated(values, default_of(call, values.dtype())));
  return gather(call.builder, table, find_keys(call.builder, call.input(0), keys), 0);
}

/// Strings become integers, and integers strings.
Value encode_either_way(const Call& call, const Tensor& strings, const Tensor& integers) {
  return call.input(0).dtype() == DType::String ? encode(call, strings, integers)
                                                : encode(call, integers, strings);
}

Results convert_category_mapper(const Call& call) {
  return encode_either_way(call, list_attribute(call, {"cats_strings"}),
                           list_attribute(call, {"cats_int64s"}));
}

Results convert_label_encoder(const Call& call) {
  if (call.has("classes_strings")) {
    const Tensor classes = list_attribute(call, {"classes_strings"});
    const Tensor positions = Tensor::empty(DType::I64, classes.shape());
    std::iota(positions.values<int64_t>().begin(), positions.values<int64_t>().end(), 0);
    return encode_either_way(call, classes, positions);
  }
  const Tensor keys = list_attribute(call, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"});
  const Tensor values =
      list_attribute(call, {"values_strings", "values_int64s", "values_floats", "values_tensor"});
  // Before opset 4 the standard is silent on equal keys, and ONNX Runtime takes the first.
  return call.opset >= 4 ? encode(call, keys, values) : encode(call, reversed(keys), reversed(values));
}

Results convert_one_hot_encoder(const Call& call) {
  Builder& builder = call.builder;
  const Tensor categories = list_attribute(call, {"cats_strings", "cats_int64s"});
  const Value& input = call.input(0);
  const auto truncate = [](const auto& x) {
    return select(is_nan(x[0]), tir::lowest(DType::I64), cast(DType::I64, x[0]));
  };
  const Value positions = find_keys(
      builder, is_float(input.dtype()) ? map(builder, "truncate", {input}, truncate) : input, categories);
  const bool allows_others = call.flag("zeros", true);
  const int64_t count = categories.size();
  return compute(builder, "one_hot", {positions}, join({input.shape(), {count}}),
                 [=](Definition& definition, const Indices& at) {
                   Expr position = definition.input(0)(part(at, 0, at.size() - 1));
                   if (!allows_others)
                     position = definition.checked(position, count, "an element is none of the categories");
                   return cast(DType::F32, equal(position, at.back()));
                 });
}

}  // namespace

OperatorTable encoder_operators() {
  return {
      {"ai.onnx.ml.CategoryMapper", convert_category_mapper},
      {"ai.onnx.ml.LabelEncoder", convert_label_encoder},
      {"ai.onnx.ml.OneHotEncoder", convert_one_hot_encoder},
  };
}

}  // namespace ingot::frontend
