#pragma once

#include <cstdint>

#include "tests/cuda/stand_in/machine/global_memory.h"
#include "tests/cuda/stand_in/ptx/types.h"

namespace ingot::stand_in {

/// A batch of column-major matrices in device memory. Strides count elements.
struct Matrices {
  const Type* type;
  uint64_t rows;
  uint64_t columns;
  int64_t leading_dimension;
  int32_t count = 1;
  int64_t batch_stride = 0;
  uint64_t address = 0;
  bool is_transposed = false;

  /// The sizes after any transposition.
  uint64_t height() const { return is_transposed ? columns : rows; }
  uint64_t width() const { return is_transposed ? rows : columns; }
  uint64_t address_of(int64_t batch, int64_t column) const {
    return address + (batch * batch_stride + column * leading_dimension) * type->bytes();
  }
};

enum class Activation : uint8_t { None, Relu, Gelu };

/// D = activation(alpha A B + beta C + bias), where the bias is one column.
struct Product {
  Matrices a;
  Matrices b;
  Matrices c;
  Matrices d;
  /// 0 if there is none.
  uint64_t bias;
  Activation activation;
  bool uses_tf32;
  double alpha;
  double beta;
};

/// Sums in double precision. C is not read if beta is 0.
void multiply(const Product& product, GlobalMemory& memory);

}  // namespace ingot::stand_in
