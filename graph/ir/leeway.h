#pragma once

// How much precision a node's products may give up for speed. By default they may give up none.

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"
#include "tir/ir/expr.h"

namespace ingot::graph {

/// What the operands of a product are rounded to. docs/precision.md describes each.
enum class Precision : uint8_t { Float32, Int16, BFloat16, Int8Weights, Int8 };

/// All but the first, from the finest to the coarsest.
inline constexpr std::array kLowerPrecisions{Precision::Int16, Precision::BFloat16, Precision::Int8Weights,
                                             Precision::Int8};

inline std::string_view name_of(Precision precision) {
  switch (precision) {
    case Precision::Float32: return "float32";
    case Precision::Int16: return "int16";
    case Precision::BFloat16: return "bfloat16";
    case Precision::Int8Weights: return "int8 weights";
    case Precision::Int8: return "int8";
  }
  return "";
}

/// What samples have shown of a product's left operand, as an f32 for each channel along its last axis. It is
/// rounded as `(x - shift) * gain`, and the weights make up for that.
struct Calibration {
  Tensor shift;
  Tensor gain;
  /// What rounding the weights does to this input is taken out of every result.
  Tensor mean;
};

struct Leeway {
  struct Option {
    Precision precision;
    /// On sizes. Each answer gets its own version of the kernel.
    tir::Expr condition = tir::boolean(true);
  };

  /// The first that applies is taken.
  std::vector<Option> options;
  /// Whether an option applies only if the cost model sees a gain.
  bool must_pay = false;
  std::optional<Calibration> calibration;
};

}  // namespace ingot::graph
