// Dtypes, tensors and tables.

#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/core/tensor.h"
#include "runtime/io/table.h"
#include "tests/runtime/support.h"

namespace ingot::runtime {
namespace {

uint16_t bits_for(DType dtype, double value) {
  uint16_t bits = 0;
  store_number(dtype, &bits, value);
  return bits;
}

TEST(DType, NamesRoundTrip) {
  for (int number = 0; number <= static_cast<int>(DType::F64); ++number) {
    EXPECT_EQ(parse_dtype(name_of(static_cast<DType>(number))), static_cast<DType>(number));
  }
  EXPECT_EQ(parse_dtype("float"), std::nullopt);
  EXPECT_ERROR(size_of(static_cast<DType>(200)), "there is no dtype number 200");
}

TEST(DType, DecodesEveryShortFloat) {
  const auto same = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : std::memcmp(&a, &b, 8) == 0;
  };
  for (uint32_t pattern = 0; pattern <= 0xffff; ++pattern) {
    const auto bits = static_cast<uint16_t>(pattern);
    ASSERT_TRUE(same(load_number(DType::F16, &bits), std::bit_cast<_Float16>(bits))) << pattern;
    ASSERT_TRUE(same(load_number(DType::BF16, &bits), std::bit_cast<float>(pattern << 16))) << pattern;
  }
}

TEST(DType, ShortFloatsRoundToNearestEven) {
  for (const auto& [dtype, infinity] :
       {std::pair<DType, uint16_t>(DType::F16, 0x7c00), {DType::BF16, 0x7f80}}) {
    for (uint16_t low = 0, high = 1; high < infinity; ++low, ++high) {
      const double middle = (load_number(dtype, &low) + load_number(dtype, &high)) / 2;
      ASSERT_EQ(bits_for(dtype, load_number(dtype, &low)), low);
      ASSERT_EQ(bits_for(dtype, -middle), 0x8000 | (low % 2 == 0 ? low : high));
      // A stop at float would turn these two into ties.
      ASSERT_EQ(bits_for(dtype, std::nextafter(middle, 0.0)), low);
      ASSERT_EQ(bits_for(dtype, std::nextafter(middle, 1e300)), high);
    }
    EXPECT_EQ(bits_for(dtype, 1e300), infinity);
    EXPECT_EQ(bits_for(dtype, HUGE_VAL), infinity);
    EXPECT_GT(bits_for(dtype, NAN), infinity);
  }
  EXPECT_EQ(bits_for(DType::F16, 65519.9), 0x7bff);
  EXPECT_EQ(bits_for(DType::F16, 65520), 0x7c00);
}

TEST(DType, IntegersWrap) {
  const std::tuple<DType, int64_t, int64_t> cases[] = {
      {DType::Bool, 256, 1},       {DType::I8, 200, -56},   {DType::U8, -1, 255},
      {DType::I16, 40000, -25536}, {DType::U16, -1, 65535}, {DType::U32, -1, 0xffffffff},
      {DType::I32, 1LL << 32, 0},  {DType::U64, -1, -1}};
  for (const auto& [dtype, stored, loaded] : cases) {
    int64_t element = 0;
    store_integer(dtype, &element, stored);
    EXPECT_EQ(load_integer(dtype, &element), loaded) << name_of(dtype);
  }
  const uint64_t largest = UINT64_MAX;
  EXPECT_EQ(load_number(DType::U64, &largest), 0x1p64);
}

TEST(Tensor, ReshapeSharesAndCloneDoesNot) {
  const Tensor tensor = Tensor::from<int32_t>({2, 2}, {1, 2, 3, 4});
  const Tensor flat = tensor.reshaped({4});
  const Tensor copy = tensor.clone();
  tensor.values<int32_t>()[3] = 9;
  EXPECT_EQ(flat.integer_at(3), 9);
  EXPECT_EQ(copy.number_at(3), 4);
  EXPECT_EQ(copy.type_name(), "i32[2, 2]");
  EXPECT_EQ(Tensor::zeros(DType::F64, {}).number_at(0), 0);
}

TEST(Tensor, RejectsMisuse) {
  const Tensor tensor = Tensor::zeros(DType::F32, {2, 3});
  EXPECT_ERROR(tensor.reshaped({7}), "cannot reshape f32[2, 3] to f32[7]");
  EXPECT_ERROR(tensor.values<double>(), "f32[2, 3] was read as f64");
  EXPECT_ERROR(tensor.number_at(6), "position 6 is outside");
  EXPECT_ERROR(Tensor::empty(DType::F32, {2, -1}), "f32[2, -1] has a negative dimension");
  EXPECT_ERROR(Tensor::empty(DType::F32, {1LL << 31, 1LL << 31}), "too large");
  EXPECT_ERROR(Tensor::empty(DType::F32, {1LL << 60}), "out of memory");
  EXPECT_ERROR(Tensor(DType::F32, {1}, nullptr, nullptr), "null pointer");
}

TEST(Table, ReplacesWhatIsNotUtf8) {
  // A stray byte, a long form, a surrogate, a number past Unicode, and a character that is cut short.
  EXPECT_EQ(valid_utf8("é€😀 \xff \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82"), "é€😀 ? ?? ??? ???? ??");
}

TEST(Table, AlignsAndShortens) {
  const std::vector<Column> columns{{"ms", Column::Number}, {"name"}, {"path", Column::Path}};
  const std::vector<Row> rows{{"10.5", "éééééééééééé", "/encoder/layer/Add"}, {"2", "a\x1b", "b"}};
  EXPECT_EQ(format_table(columns, rows, 80),
            "  ms  name          path\n"
            "10.5  éééééééééééé  /encoder/layer/Add\n"
            "   2  a?            b\n");
  EXPECT_EQ(format_table(columns, rows, 28),
            "  ms  name        path\n"
            "10.5  ééééééé...  ...yer/Add\n"
            "   2  a?          b\n");
}

}  // namespace
}  // namespace ingot::runtime
