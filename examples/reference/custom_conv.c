// The functions that custom_conv.cpu.schedule calls. They stand in for the driver of an accelerator.
// Sizes and strides arrive as int64_t, and strides count elements.

#include <stdint.h>

void conv_tile_start(int64_t rows, int64_t columns, int64_t filters, const int32_t* offsets, int32_t* sums,
                     int64_t sums_row, int64_t sums_column) {
  for (int64_t p = 0; p < rows; ++p) {
    for (int64_t q = 0; q < columns; ++q) {
      for (int64_t f = 0; f < filters; ++f) sums[p * sums_row + q * sums_column + f] = offsets[f];
    }
  }
}

void conv_tile_add(int64_t rows, int64_t columns, int64_t filters, int64_t channels, const int8_t* input,
                   int64_t input_row, int64_t input_column, const int8_t* weights, int64_t weights_row,
                   int64_t weights_column, int64_t weights_channel, int32_t* sums, int64_t sums_row,
                   int64_t sums_column) {
  for (int64_t p = 0; p < rows; ++p) {
    for (int64_t q = 0; q < columns; ++q) {
      int32_t* pixel_sums = sums + p * sums_row + q * sums_column;
      for (int64_t tap = 0; tap < 9; ++tap) {
        const int8_t* pixel = input + (p + tap / 3) * input_row + (q + tap % 3) * input_column;
        const int8_t* filter = weights + tap / 3 * weights_row + tap % 3 * weights_column;
        for (int64_t d = 0; d < channels; ++d) {
          for (int64_t f = 0; f < filters; ++f) pixel_sums[f] += pixel[d] * filter[d * weights_channel + f];
        }
      }
    }
  }
}
