#include "runtime/core/strided.h"

#include <cstring>

namespace ingot::runtime {
namespace {

/// The last axes of an array, as far as they make up one run of neighbouring bytes.
struct Run {
  size_t first_axis;
  int64_t bytes;
};

Run innermost_run(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  INGOT_ASSERT(strides.size() == shape.size(), "{} strides for {} axes", strides.size(), shape.size());
  Run run{shape.size(), static_cast<int64_t>(size_of(dtype))};
  while (run.first_axis > 0) {
    const size_t axis = run.first_axis - 1;
    if (shape[axis] != 1 && strides[axis] != run.bytes) break;
    run = {axis, run.bytes * shape[axis]};
  }
  return run;
}

/// With `Size` a compile-time constant, each copy is one load and one store.
template <typename Size>
void copy_runs(std::byte* to, const std::byte* from, int64_t count, int64_t stride, Size bytes) {
  for (int64_t index = 0; index < count; ++index)
    std::memcpy(to + index * bytes, from + index * stride, bytes);
}

/// Copies the runs that these outer axes lead to, and returns the end of what it wrote.
std::byte* copy_axes(std::byte* to, const std::byte* from, std::span<const int64_t> shape,
                     const int64_t* strides, int64_t run_bytes) {
  if (shape.size() > 1) {
    for (int64_t index = 0; index < shape[0]; ++index)
      to = copy_axes(to, from + index * strides[0], shape.subspan(1), strides + 1, run_bytes);
    return to;
  }
  const int64_t count = shape.empty() ? 1 : shape[0];
  const int64_t stride = shape.empty() ? 0 : strides[0];
  switch (run_bytes) {
    case 1: copy_runs(to, from, count, stride, std::integral_constant<int64_t, 1>()); break;
    case 4: copy_runs(to, from, count, stride, std::integral_constant<int64_t, 4>()); break;
    default: copy_runs(to, from, count, stride, run_bytes);
  }
  return to + count * run_bytes;
}

}  // namespace

bool is_row_major(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  return std::ranges::count(shape, 0) > 0 || innermost_run(dtype, shape, strides).first_axis == 0;
}

void copy_strided(const Tensor& destination, const void* first, std::span<const int64_t> strides) {
  if (destination.size() == 0) return;
  const Run run = innermost_run(destination.dtype(), destination.shape(), strides);
  copy_axes(static_cast<std::byte*>(destination.data()), static_cast<const std::byte*>(first),
            std::span(destination.shape()).first(run.first_axis), strides.data(), run.bytes);
}

Tensor from_strided(DType dtype, std::vector<int64_t> shape, void* first, std::span<const int64_t> strides,
                    std::shared_ptr<const void> owner) {
  Tensor shared(dtype, std::move(shape), first, std::move(owner));
  if (is_row_major(dtype, shared.shape(), strides) &&
      reinterpret_cast<uintptr_t>(first) % size_of(dtype) == 0)
    return shared;
  Tensor copy = Tensor::empty(dtype, shared.shape());
  copy_strided(copy, first, strides);
  return copy;
}

}  // namespace ingot::runtime
