#pragma once

// Operators that slide a window over any number of spatial dimensions. Their data is channels-last,
// [N, spatial..., C]: the frontend puts transposes around them, and layout propagation cancels those.

#include "graph/ops/matmul.h"

namespace ingot::graph {

/// How a window moves along one spatial dimension.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr pad_before = 0;
  Expr pad_after = 0;

  /// The distance from its first cell to its last, both included.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  bool is_padded() const { return !pad_before.is_integer(0) || !pad_after.is_integer(0); }
  /// The input position, which may lie in the padding, of one cell of one window.
  Expr source(const Expr& position, const Expr& cell) const {
    return position * stride + cell * dilation - pad_before;
  }
};
using Window = std::vector<WindowAxis>;

std::string to_string(const Window& window);
/// The spatial extents of the result. With `round_up`, a last window that overhangs the padding counts,
/// unless it would start past the input.
Shape window_extents(Definition& definition, const Shape& input, const Window& window, bool round_up = false);

/// The extents of the window itself.
Shape kernel_shape(const Window& window);
/// The element of `input` under one cell of the window at `position`, [N, spatial...], and the condition that
/// it is no padding.
Guarded under_window(const Buffer& input, const Window& window, const Indices& position, const Indices& cell,
                     const Expr& channel);

/// The weight is [output channels, input channels / groups, kernel...], as in ONNX. A bias is a separate
/// node. A third input, if there is one, is the scalar that the padding holds.
struct Conv final : Product {
  Conv(Window window, int64_t groups) : window(std::move(window)), groups(groups) {}
  std::string name() const override { return "conv"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  Window window;
  int64_t groups;
};

struct Pool final : Operator {
  enum class Kind : uint8_t {
    Max,
    Sum,
    Average,             ///< Divides by the number of cells within the input.
    AverageWithPadding,  ///< Divides by the number within the padded input.
  };

  Pool(Kind kind, Window window, bool round_up) : kind(kind), window(std::move(window)), round_up(round_up) {}
  std::string name() const override;
  std::string attributes() const override;
  void define(Definition& definition) const override;

  Kind kind;
  Window window;
  bool round_up;
};

/// These two take and give channels-first data, [N, C, spatial...].
Value conv(Builder& builder, const Value& input, const Value& weight, Window window, int64_t groups = 1);
Value pool(Builder& builder, const Value& input, Pool::Kind kind, Window window, bool round_up = false);

}  // namespace ingot::graph
