// Dtypes, tensors, and their forms as .npy and as text.

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "runtime/npy.h"
#include "runtime/table.h"
#include "runtime/tensor.h"
#include "tests/runtime/support.h"

namespace ingot::runtime {
namespace {

using ::testing::ElementsAre;
using namespace std::string_literals;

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

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  for (size_t position = 0; position < values.size(); ++position)
    values[position] = tensor.integer_at(position);
  return values;
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    const Tensor tensor = parse_npy(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                                        "\0\1\0\4\0\2\0\5\0\3\1\6"s, version));
    EXPECT_EQ(tensor.type_name(), "i16[2, 3]");
    EXPECT_THAT(integers_of(tensor), ElementsAre(1, 2, 3, 4, 5, 262));
  }
  const Tensor flags = parse_npy(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s));
  EXPECT_EQ(std::memcmp(flags.data(), "\0\1", 2), 0);
}

TEST(Npy, RoundTrips) {
  const TemporaryFolder folder;
  std::mt19937 generator;
  for (int number = 0; number <= static_cast<int>(DType::F64); ++number) {
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{}, {5}, {2, 0}, {2, 3, 4}}) {
      const Tensor tensor = Tensor::empty(static_cast<DType>(number), shape);
      std::generate_n(static_cast<uint8_t*>(tensor.data()), tensor.bytes(),
                      [&] { return generator() % (tensor.dtype() == DType::Bool ? 2 : 256); });
      write_npy(folder / "a.npy", tensor);
      const Tensor again = read_npy(folder / "a.npy");
      ASSERT_EQ(again.type_name(), tensor.type_name());
      EXPECT_EQ(std::memcmp(again.data(), tensor.data(), tensor.bytes()), 0);
      EXPECT_EQ((contents_of(folder / "a.npy").size() - tensor.bytes()) % 64, 0);
    }
  }
  EXPECT_ERROR(write_npy(folder / "a.npy", Tensor::zeros(DType::I4, {1})), "NumPy has no type for i4");
}

TEST(Npy, RejectsBadFiles) {
  const auto with = [](const std::string& type, const std::string& shape) {
    return npy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"PK\3\4", "not a .npy file"},
      {npy("{}", "", 4), "version 4"},
      {npy("{}"), "header is malformed"},
      {with("'<f4'", "(two,)"), "header is malformed"},
      {with("'|O'", "()"), "dtype '|O' is not supported"},
      {with("''", "()"), "dtype '' is not supported"},
      {with("[('a', '<f4')]", "()"), "records are not supported"},
      {with("'<f4'", "(-1,)"), "negative dimension"},
      {with("'<f4'", "(1000000000000,)"),
       "cut short: f32[1000000000000] takes 4000000000000 bytes, and it has 0"}};
  for (const auto& entry : cases) EXPECT_ERROR(parse_npy(entry.first), entry.second);

  const std::string whole = with("'|u1'", "(1,)") + "x";
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(parse_npy(whole.substr(0, length)), Error);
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
