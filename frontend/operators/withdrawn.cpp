// The experimental operators that ONNX withdrew in opset 10, and that ONNX Runtime still runs.

#include "frontend/operators/compose.h"
#include "frontend/operators/neural/activations.h"

namespace ingot::frontend {
namespace {

Results convert_affine(const Call& call) {
  return map_real(call.builder, "affine", call.input(0), [&](const Expr& x) {
    return x * like(x, call.number("alpha", 1)) + like(x, call.number("beta", 0));
  });
}

Results convert_scale(const Call& call) {
  return scaled(call.builder, call.input(0), call.number("scale", 1));
}

Results convert_scaled_tanh(const Call& call) {
  return map_real(call.builder, "scaled_tanh", call.input(0), [&](const Expr& x) {
    return like(x, call.number("alpha")) * tanh(x * like(x, call.number("beta")));
  });
}

Results convert_parametric_softplus(const Call& call) {
  return map_real(call.builder, "softplus", call.input(0), [&](const Expr& x) {
    return like(x, call.number("alpha")) * softplus(x * like(x, call.number("beta")));
  });
}

Results convert_image_scaler(const Call& call) {
  Builder& builder = call.builder;
  const Value& image = call.input(0, 4, 4);
  const Value result = scaled(builder, image, call.number("scale", 1));
  const std::vector<double> numbers = call.numbers("bias");
  if (numbers.empty()) return result;
  const Value bias = graph::constant(Tensor::from({std::ssize(numbers)}, numbers));
  require_shape(builder, bias, {image.shape()[1]}, "the bias");
  return add(builder, result, aligned(builder, cast(builder, bias, image.dtype()), 1, 4));
}

/// The border is left, top, right and bottom. A "scale" is a height and a width, and replaces the last two.
Results convert_crop(const Call& call) {
  Builder& builder = call.builder;
  Value image = call.input(0, 4, 4);
  const Shape border = settle(builder, graph::to_shape(call.integers("border")));
  const Shape sizes = settle(builder, graph::to_shape(call.integers("scale")));
  if (border.size() != 4) throw Error("border must have 4 entries, but has {}", border.size());
  if (!sizes.empty() && sizes.size() != 2) throw Error("scale must have 2 entries, but has {}", sizes.size());
  for (size_t d = 0; d < 2; ++d) {
    const Expr extent = image.shape()[2 + d];
    const Expr& before = border[1 - d];
    const Expr taken = before + (sizes.empty() ? border[3 - d] : sizes[d]);
    builder.require(taken <= extent, "the crop needs {} pixels, but the image has {}", {taken, extent});
    image =
        slice(builder, image, 2 + d, {before, sizes.empty() ? settle(builder, extent - taken) : sizes[d]});
  }
  return image;
}

Results convert_dynamic_slice(const Call& call) {
  return apply_operator(call, {"Slice", leading_inputs(call, 4)});
}

}  // namespace

OperatorTable withdrawn_operators() {
  return {
      {"Affine", convert_affine},
      {"Crop", convert_crop},
      {"DynamicSlice", convert_dynamic_slice},
      {"ImageScaler", convert_image_scaler},
      {"ParametricSoftplus", convert_parametric_softplus},
      {"Scale", convert_scale},
      {"ScaledTanh", convert_scaled_tanh},
  };
}

}  // namespace ingot::frontend
