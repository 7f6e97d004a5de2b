#pragma once

#include <algorithm>
#include <cmath>

#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "tir/interpreter/trial.h"
#include "vm/named_tensors.h"

namespace ingot::examples {

/// A 3x3 convolution from 128 channels to 256, after a padding stage that pads nothing. The weight is a
/// parameter like the image, so each run may pass another.
inline graph::Function large_conv_model(int64_t batch, int64_t side = 68) {
  graph::Builder builder;
  const graph::Value x = builder.parameter("x", {DType::F32, {batch, 128, side, side}});
  const graph::Value w = builder.parameter("w", {DType::F32, {256, 128, 3, 3}});
  const graph::Shape nothing(4, 0);
  const graph::Value padded =
      graph::pad(builder, x, nothing, nothing, graph::PadMode::Constant, graph::scalar(DType::F32, 0));
  builder.result("y", graph::conv(builder, padded, w, {{.kernel = 3}, {.kernel = 3}}));
  return builder.finish();
}

inline vm::Inputs large_conv_inputs(int64_t batch) {
  return {{"x", tir::random_tensor(DType::F32, {batch, 128, 68, 68}, 1)},
          {"w", tir::random_tensor(DType::F32, {256, 128, 3, 3}, 2)}};
}

/// The element at a row-major position of the result, by the definition.
inline double expected_at(const vm::Inputs& inputs, int64_t position) {
  const int64_t column = position % 66;
  const int64_t row = position / 66 % 66;
  const int64_t filter = position / (66 * 66) % 256;
  const int64_t image = position / (66 * 66 * 256);
  double sum = 0;
  for (int64_t term = 0; term < 128 * 9; ++term) {
    const int64_t source = ((image * 128 + term / 9) * 68 + row + term / 3 % 3) * 68 + column + term % 3;
    sum += inputs.at("x").number_at(source) * inputs.at("w").number_at(filter * 128 * 9 + term);
  }
  return sum;
}

/// Over a thousand or so elements from all parts of the result, the last included.
inline double largest_error(const vm::Inputs& inputs, const Tensor& y) {
  double largest = 0;
  for (int64_t position = y.size() - 1; position >= 0; position -= y.size() / 1009) {
    const double error = std::abs(y.number_at(position) - expected_at(inputs, position));
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

}  // namespace ingot::examples
