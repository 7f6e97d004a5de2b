// Kernels that follow runtime/core/kernel.h.

#include <math.h>
#include <stdint.h>

// The ABI fixes the parameters. NOLINTBEGIN(misc-unused-parameters)
#define KERNEL(name) \
  int32_t name(void* const* buffers, const int64_t* scalars, void* scratch, int64_t begin, int64_t end)

// out[row, column] = tanh(x[row, column] + bias[column]), through scratch. A task is a row.
KERNEL(bias_tanh) {
  const float* x = buffers[0];
  const float* bias = buffers[1];
  float* out = buffers[2];
  float* sums = scratch;
  const int64_t columns = scalars[0];
  if ((uintptr_t)scratch % 64 != 0) return 1;
  for (int64_t row = begin; row < end; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      sums[column] = x[row * columns + column] + bias[column];
    for (int64_t column = 0; column < columns; ++column) out[row * columns + column] = tanhf(sums[column]);
  }
  return 0;
}

// Fails with the first of its codes that is not zero.
KERNEL(fail) {
  const int32_t* codes = buffers[0];
  for (int64_t task = begin; task < end; ++task) {
    if (codes[task] != 0) return codes[task];
  }
  return 0;
}

// Takes all that the ABI promises: 64 bytes of an empty buffer, and 256 KiB of stack.
KERNEL(use_limits) {
  volatile char stack[256 << 10];
  for (int index = 0; index < sizeof stack; index += 64)
    stack[index] = ((const volatile char*)buffers[0])[63];
  return 0;
}

// Its last task of four reads or inverts one byte. The scalars are a buffer (-1 for scratch), an offset, and
// whether to write.
KERNEL(touch) {
  volatile uint8_t* byte = (uint8_t*)(scalars[0] < 0 ? scratch : buffers[scalars[0]]) + scalars[1];
  if (end < 4) return 0;
  const uint8_t old = *byte;
  if (scalars[2] != 0) *byte = ~old;
  return 0;
}

KERNEL(write_version) {
  *(int64_t*)buffers[0] = VERSION;
  return 0;
}
// NOLINTEND(misc-unused-parameters)
