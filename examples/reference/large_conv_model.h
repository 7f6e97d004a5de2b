#pragma once

#include "graph/ops/movement.h"
#include "graph/ops/window.h"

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

}  // namespace ingot::examples
