// The examples batched_matmul and custom_conv, compiled and checked against plain loops.

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "driver/kernel.h"
#include "tests/support/tensors.h"
#include "tir/lower/lower.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Edits = std::vector<std::pair<std::string, std::string>>;

/// The text of an example, with each piece replaced wherever it occurs.
std::string example(const std::string& name, const Edits& edits = {}) {
  std::stringstream stream;
  stream << std::ifstream(INGOT_SOURCE_DIR "/examples/reference/" + name).rdbuf();
  std::string text = stream.str();
  for (const auto& [from, to] : edits) {
    EXPECT_THAT(text, HasSubstr(from));
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
      text.replace(at, from.size(), to);
  }
  return text;
}

tir::Schedule scheduled(const std::string& name, const Edits& to_program = {},
                        const Edits& to_schedule = {}) {
  tir::Schedule schedule(tir::parse_function(example(name + ".tir", to_program)));
  apply_script(schedule, example(name + ".cpu.schedule", to_schedule));
  return schedule;
}

Tensor run(const tir::Function& program, const std::vector<Tensor>& inputs,
           const CompileOptions& options = {}) {
  VirtualMachine machine(driver::compile_programs({program}, options), {.threads = 2});
  return machine.run_positional(inputs, program.name)[0].clone();
}

TEST(BatchedMatmul, MatchesPlainLoops) {
  constexpr int64_t kSide = 128;
  const Tensor a = random_tensor(DType::F32, {16, kSide, kSide}, 1);
  const Tensor b = random_tensor(DType::F32, {16, kSide, kSide}, 2);
  const Tensor expected = Tensor::empty(DType::F32, a.shape());
  for (int64_t row = 0; row < 16 * kSide; ++row) {
    const float* left = &a.values<float>()[row * kSide];
    const float* right = &b.values<float>()[row / kSide * kSide * kSide];
    for (int64_t j = 0; j < kSide; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < kSide; ++k) sum += double{left[k]} * right[k * kSide + j];
      expected.values<float>()[row * kSide + j] = static_cast<float>(std::max(sum, 0.0));
    }
  }
  EXPECT_TRUE(is_close(run(scheduled("batched_matmul").function(), {a, b}), expected));
}

TEST(BatchedMatmul, MayBeMadeParallelBeforeOrAfterDecomposing) {
  const std::string first = to_string(scheduled("batched_matmul").function());
  const Edits swapped{{"parallel(n)\ndecompose_reduction(Y, j1)", "decompose_reduction(Y, j1)\nparallel(n)"}};
  EXPECT_EQ(to_string(scheduled("batched_matmul", {}, swapped).function()), first);
  EXPECT_THAT(first, AllOf(HasSubstr("n in 16 parallel"), HasSubstr("j1_init in 8 vectorized"),
                           HasSubstr("k1 in 4 unrolled")));
}

TEST(BatchedMatmul, RefusesAParallelReduction) {
  tir::Schedule schedule(tir::parse_function(example("batched_matmul.tir")));
  EXPECT_THAT(error_of([&] { schedule.parallel({"k"}); }),
              AllOf(HasSubstr("  for n in 16, i in 128, j in 128, k in 128 {\n"
                              "                                   ^^^^^^^^\n"),
                    HasSubstr("hint: rfactor(k)")));
}

struct ConvShape {
  int64_t images, rows, columns, channels, filters;
};

Tensor convolve(const ConvShape& shape, const Tensor& x, const Tensor& w, const Tensor& bias) {
  const auto [images, rows, columns, channels, filters] = shape;
  Tensor y = Tensor::empty(DType::I32, {images, rows, columns, filters});
  for (int64_t pixel = 0; pixel < images * rows * columns; ++pixel) {
    int32_t* sums = &y.values<int32_t>()[pixel * filters];
    std::copy_n(bias.values<int32_t>().data(), filters, sums);
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t row = pixel / columns % rows + tap / 3 - 1;
      const int64_t column = pixel % columns + tap % 3 - 1;
      if (row < 0 || row >= rows || column < 0 || column >= columns) continue;
      const int8_t* input = &x.values<int8_t>()[(pixel + (tap / 3 - 1) * columns + tap % 3 - 1) * channels];
      const int8_t* weight = &w.values<int8_t>()[tap * channels * filters];
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t f = 0; f < filters; ++f) sums[f] += input[c] * *weight++;
      }
    }
  }
  return y;
}

void expect_exact(const tir::Function& program, const ConvShape& shape) {
  const Tensor x = random_tensor(DType::I8, {shape.images, shape.rows, shape.columns, shape.channels}, 1);
  const Tensor w = random_tensor(DType::I8, {3, 3, shape.channels, shape.filters}, 2);
  const Tensor bias = random_tensor(DType::I32, {shape.filters}, 3);
  EXPECT_TRUE(
      is_close(run(program, {x, w, bias}, {.objects = {CUSTOM_CONV_OBJECT}}), convolve(shape, x, w, bias)));
}

TEST(CustomConv, HandsTilesToCCode) {
  const tir::Function program = scheduled("custom_conv").function();
  // 18 x 18 x 16, 3 x 3 x 16 x 16 and 16 x 16 x 16.
  EXPECT_THAT(to_string(lower(program)),
              AllOf(HasSubstr("i8[5184] in input_memory"), HasSubstr("i8[2304] in weight_memory"),
                    HasSubstr("i32[4096] in accumulator"), HasSubstr("call conv_tile_add(16, 16, 16, 16,")));
  expect_exact(program, {2, 32, 32, 32, 64});
}

TEST(CustomConv, ServesEdgeTilesOfAnySize) {
  const Edits symbolic{
      {"custom_conv(x: i8[2, 32, 32, 32], w: i8[3, 3, 32, 64], bias: i32[64], y: i32[2, 32, 32, 64])",
       "custom_conv<H, W, C, K>(x: i8[2, H, W, C], w: i8[3, 3, C, K], bias: i32[K], y: i32[2, H, W, K])"},
      {"i8[2, 34, 34, 32]", "i8[2, H + 2, W + 2, C]"},
      {"row in 34, column in 34, channel in 32", "row in H + 2, column in W + 2, channel in C"},
      {"row <= 32 and 1 <= column <= 32", "row <= H and 1 <= column <= W"},
      {"i in 32, j in 32, k in 64", "i in H, j in W, k in K"},
      {"c in 32", "c in C"}};
  const tir::Function program = scheduled("custom_conv", symbolic).function();
  expect_exact(program, {2, 19, 5, 21, 35});
  expect_exact(program, {2, 16, 17, 3, 16});
}

TEST(CustomConv, ShowsTheFirstDifferenceFromTheIntrinsic) {
  const auto difference = [](const Edits& to_program, const Edits& to_schedule = {}) {
    return error_of([&] { scheduled("custom_conv", to_program, to_schedule); });
  };
  EXPECT_THAT(difference({{"] = bias[k]", "] = 0"}, {"i32(w[r, s, c, k])", "i32(w[r, s, c, k]) + bias[k]"}}),
              AllOf(HasSubstr("differ in an expression"),
                    HasSubstr("k1]) + bias[k0 * 16 + k1]\n"
                              "  intrinsic: i32(input[p + a, q + b, d]) * i32(weights[a, b, d, f])\n")));
  EXPECT_THAT(difference({{"bias: i32", "bias: i16"}, {"= bias[k]", "= i32(bias[k])"}}),
              AllOf(HasSubstr("differ in a dtype"), HasSubstr("  program:   bias[k0 * 16 + k1_init] is i16\n"
                                                              "  intrinsic: offsets[f] is i32\n")));
  EXPECT_THAT(difference({}, {{"r, s, c1)", "r, c1, s)"}}),
              AllOf(HasSubstr("differ in the extent of loop 5"), HasSubstr("  program:   reduce c1 in 16\n"
                                                                           "  intrinsic: reduce b in 3\n")));
  EXPECT_THAT(difference({}, {{"r, s, c1)", "s, r, c1)"}}), HasSubstr("differ in index 2 of padded"));
  EXPECT_THAT(difference({}, {{"\"input_memory\"", "\"local\""}}), HasSubstr("differ in a scope"));
}

}  // namespace
}  // namespace ingot::test
