#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/core/dtype.h"

namespace ingot::runtime::cuda {

/// A kernel that cuBLAS provides: `result = activation(left × right + bias + addend)` for a batch of dense
/// row-major matrices. The bias is one row. Sums of 16-bit floats are kept in f32.
///
/// Its buffers are left, right, then bias and addend if it has them, then the result. Its scalars are the
/// batch, rows, columns and depth, all positive. An artifact names it by its symbol, as it would a function
/// of the C library.
struct Product {
  /// The compiler gives a ReLU to a generated kernel, but stored artifacts may have it here.
  enum class Activation : uint8_t { None, Relu, GeluTanh };

  DType dtype = DType::F32;
  bool rounds_to_tf32 = false;
  /// Whether the operand is stored with its last two dimensions swapped.
  bool transposes_left = false;
  bool transposes_right = false;
  bool has_bias = false;
  bool has_addend = false;
  Activation activation = Activation::None;
};

/// Such as "cublas.f32.bias.relu".
std::string symbol_of(const Product& product);
/// Gives nothing for any other symbol.
std::optional<Product> parse_product(std::string_view symbol);

}  // namespace ingot::runtime::cuda
