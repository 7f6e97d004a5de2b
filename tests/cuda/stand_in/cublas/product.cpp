#include "tests/cuda/stand_in/cublas/product.h"

#include <cmath>
#include <cstring>
#include <numbers>
#include <vector>

#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {
namespace {

/// One matrix of a batch, transposed if it is to be, and packed column by column.
std::vector<double> read_matrix(const Matrices& matrices, int batch, GlobalMemory& memory,
                                bool as_tf32 = false) {
  const Type& tf32 = *find_type("tf32");
  const int size = matrices.type->bytes();
  std::vector<double> values(matrices.rows * matrices.columns);
  for (uint64_t column = 0; column < matrices.columns && matrices.rows > 0; ++column) {
    const std::byte* data = memory.read(matrices.address_of(batch, column), matrices.rows * size);
    for (uint64_t row = 0; row < matrices.rows; ++row) {
      uint64_t bits = 0;
      std::memcpy(&bits, data + row * size, size);
      const double value = decode(*matrices.type, bits);
      values[matrices.is_transposed ? row * matrices.columns + column : column * matrices.rows + row] =
          as_tf32 ? decode(tf32, encode(tf32, value)) : value;
    }
  }
  return values;
}

double activate(Activation activation, double x) {
  // NVIDIA defines ReLU as max(x, 0) and promises nothing of a NaN, so here it is lost.
  if (activation == Activation::Relu) return x > 0 ? x : 0;
  if (activation == Activation::None) return x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void multiply_one(const Product& product, int batch, GlobalMemory& memory) {
  const Matrices& d = product.d;
  const uint64_t depth = product.a.width();
  const std::vector<double> a = read_matrix(product.a, batch, memory, product.uses_tf32);
  const std::vector<double> b = read_matrix(product.b, batch, memory, product.uses_tf32);
  const auto c =
      product.beta == 0 ? std::vector<double>(d.rows * d.columns) : read_matrix(product.c, batch, memory);
  const auto bias = product.bias == 0 ? std::vector<double>(d.rows)
                                      : read_matrix({d.type, d.rows, 1, 0, 1, 0, product.bias}, 0, memory);
  const int size = d.type->bytes();
  for (uint64_t column = 0; column < d.columns && d.rows > 0; ++column) {
    std::vector<double> sums(d.rows);
    for (uint64_t k = 0; k < depth; ++k) {
      const double factor = b[column * depth + k];
      for (uint64_t row = 0; row < d.rows; ++row) sums[row] += a[k * d.rows + row] * factor;
    }
    std::byte* data = memory.write(d.address_of(batch, column), d.rows * size);
    for (uint64_t row = 0; row < d.rows; ++row) {
      const double sum = product.alpha * sums[row] + product.beta * c[column * d.rows + row] + bias[row];
      const uint64_t bits = encode(*d.type, activate(product.activation, sum));
      std::memcpy(data + row * size, &bits, size);
    }
  }
}

bool overlap(const Matrices& one, const Matrices& other) {
  const auto end = [](const Matrices& matrices) {
    return matrices.address_of(matrices.count - 1, matrices.columns - 1) +
           matrices.rows * matrices.type->bytes();
  };
  return one.rows * one.columns * other.rows * other.columns != 0 && one.address < end(other) &&
         other.address < end(one);
}

}  // namespace

void multiply(const Product& product, GlobalMemory& memory) try {
  const bool overwrites_c =
      product.beta != 0 && product.c.address != product.d.address && overlap(product.c, product.d);
  if (overlap(product.a, product.d) || overlap(product.b, product.d) || overwrites_c)
    stop(Status::LaunchFailed, "the result overlaps an operand");
  for (int batch = 0; batch < product.d.count; ++batch) multiply_one(product, batch, memory);
} catch (const Fault& fault) {
  stop(fault.status, "cublasLtMatmul: {}", fault.what());
}

}  // namespace ingot::stand_in
