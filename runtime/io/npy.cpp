#include "runtime/io/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "runtime/core/shape.h"
#include "runtime/core/strided.h"
#include "runtime/core/text.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/io/numpy_strings.h"
#include "runtime/io/table.h"
#include "runtime/platform/memory.h"

namespace ingot::runtime {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// The ways in which NumPy spells a type, after any byte order. It writes the first.
struct Spellings {
  DType dtype;
  std::string_view code;
  std::string_view name;
  std::string_view letters;
};

constexpr Spellings kSpellings[] = {
    {DType::Bool, "b1", "bool", "?"},    {DType::I8, "i1", "int8", "b"},
    {DType::I16, "i2", "int16", "h"},    {DType::I32, "i4", "int32", "i"},
    {DType::I64, "i8", "int64", "lq"},   {DType::U8, "u1", "uint8", "B"},
    {DType::U16, "u2", "uint16", "H"},   {DType::U32, "u4", "uint32", "I"},
    {DType::U64, "u8", "uint64", "LQ"},  {DType::F16, "f2", "float16", "e"},
    {DType::BF16, "V2", "bfloat16", ""}, {DType::F32, "f4", "float32", "f"},
    {DType::F64, "f8", "float64", "d"},
};

std::string_view without_byte_order(std::string_view description) {
  return description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
}

DType find_dtype(std::string_view description) {
  const std::string_view text = without_byte_order(description);
  for (const auto& [dtype, code, name, letters] : kSpellings) {
    if (text == code || text == name || (text.size() == 1 && letters.find(text) != letters.npos))
      return dtype;
  }
  throw Error(
      "the NumPy dtype '{}' is not supported; save bools, integers, floats, or strings after astype(str)",
      printable(std::string(description.substr(0, 32))));
}

struct Header {
  DType dtype;
  bool is_big_endian;
  bool is_fortran_order;
  std::vector<int64_t> shape;
  /// For strings, the dtype is that of their characters, and this is how many each has room for.
  std::optional<int64_t> characters;
};

Header make_header(std::string_view description, bool is_fortran_order, std::vector<int64_t> shape) {
  Header header{DType::U8, description.starts_with('>'), is_fortran_order, std::move(shape)};
  const std::string_view text = without_byte_order(description);
  if (text.starts_with('U') || text.starts_with('S')) {
    int64_t characters = 0;
    const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), characters);
    if (error == std::errc() && end == text.data() + text.size() && characters > 0)
      header.characters = characters;
  }
  header.dtype = !header.characters ? find_dtype(description) : text[0] == 'U' ? DType::U32 : DType::U8;
  return header;
}

/// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> description;
    std::optional<bool> is_fortran_order;
    std::optional<std::vector<int64_t>> shape;
    parse_list("{", "}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw Error("arrays of records are not supported");
        description = parse_string();
      } else if (key == "fortran_order") {
        is_fortran_order = accept("True");
        if (!*is_fortran_order) expect("False");
      } else if (key == "shape") {
        shape = parse_shape();
      } else {
        fail("it has an unknown key");
      }
    });
    if (!description || !is_fortran_order || !shape) fail("it needs descr, fortran_order and shape");
    // More would mean that the header's length is wrong, and so the place of every element.
    skip_blanks();
    if (!rest_.empty()) fail("it goes on past its }");
    return make_header(*description, *is_fortran_order, *shape);
  }

 private:
  [[noreturn]] static void fail(const std::string& cause) {
    throw Error("the .npy header is malformed: {}", cause);
  }

  void skip(size_t characters) { rest_.remove_prefix(std::min(characters, rest_.size())); }

  void skip_blanks() {
    while (true) {
      skip(rest_.find_first_not_of(" \t\r\n"));
      if (!rest_.starts_with('#')) return;
      skip(rest_.find('\n'));
    }
  }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    skip(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("expected {}", token));
  }

  template <typename ParseItem>
  void parse_list(std::string_view opening, std::string_view closing, const ParseItem& parse_item) {
    expect(opening);
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view parse_string() {
    accept("u");  // Python 2 marked Unicode strings so.
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    skip(text.size());
    expect(quote);
    return text;
  }

  std::vector<int64_t> parse_shape() {
    std::vector<int64_t> shape;
    parse_list("(", ")", [&] {
      if (shape.size() == kLargestRank) throw Error("the array has more than {} axes", kLargestRank);
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) fail("expected a size of under 64 bits");
      skip(end - rest_.data());
      accept("L");  // Python 2 marked long integers so.
    });
    return shape;
  }

  std::string_view rest_;
};

/// Removes everything before the elements from `contents`.
Header take_header(std::string_view& contents) {
  const auto take = [&](size_t bytes) {
    if (contents.size() < bytes) throw Error("the .npy file ends within its header");
    const std::string_view taken = contents.substr(0, bytes);
    contents.remove_prefix(bytes);
    return taken;
  };
  take(kMagic.size());
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) throw Error("version {} of the .npy format is not supported", version);
  const DType length_type = version == 1 ? DType::U16 : DType::U32;
  return HeaderParser(take(load_integer(length_type, take(size_of(length_type)).data()))).parse();
}

/// Fills `tensor` from elements whose first axis varies fastest. The characters of a string stay together.
void copy_from_fortran_order(const Tensor& tensor, const Header& header, const char* source) {
  std::vector<int64_t> strides;
  const auto step = static_cast<int64_t>(size_of(tensor.dtype()));
  int64_t stride = step * header.characters.value_or(1);
  for (const int64_t extent : header.shape) strides.push_back(std::exchange(stride, stride * extent));
  if (header.characters) strides.push_back(step);
  copy_strided(tensor, source, strides);
}

}  // namespace

bool is_npy(std::string_view contents) { return contents.starts_with(kMagic); }

Tensor parse_npy(std::string_view contents) {
  if (!is_npy(contents)) {
    const std::optional<std::string> kind = describe_foreign_file(contents);
    throw Error("it is not a .npy file{}", kind ? ": " + *kind : "");
  }
  const Header header = take_header(contents);
  std::vector<int64_t> shape = header.shape;
  if (header.characters) shape.push_back(*header.characters);
  const size_t bytes = byte_size(header.dtype, shape);
  if (contents.size() < bytes) {
    throw Error("the .npy file is cut short: {} takes {} bytes, and it has {}",
                type_name(header.characters ? DType::String : header.dtype, header.shape), bytes,
                contents.size());
  }

  Tensor tensor = Tensor::empty(header.dtype, shape);
  const std::span elements(static_cast<uint8_t*>(tensor.data()), bytes);
  if (header.is_fortran_order) {
    copy_from_fortran_order(tensor, header, contents.data());
  } else {
    std::memcpy(elements.data(), contents.data(), bytes);
  }
  if (header.is_big_endian) {
    const size_t step = size_of(header.dtype);
    for (auto element = elements.begin(); element != elements.end(); element += step) {
      std::reverse(element, element + step);
    }
  }
  if (header.dtype == DType::Bool) {
    for (uint8_t& element : elements) element = element != 0 ? 1 : 0;
  }
  return header.characters ? from_padded_characters(tensor) : tensor;
}

Tensor read_npy(const std::string& path) {
  const MappedFile file(path);
  try {
    return parse_npy(file.text());
  } catch (const Error& error) {
    throw Error("cannot read \"{}\": {}", path, error.what());
  }
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const auto* const spellings = std::ranges::find(kSpellings, tensor.dtype(), &Spellings::dtype);
  const bool has_strings = tensor.dtype() == DType::String;
  if (spellings == std::end(kSpellings) && !has_strings)
    throw Error("cannot write \"{}\": NumPy has no type for {}", path, name_of(tensor.dtype()));
  if (tensor.shape().size() > kLargestRank)
    throw Error("cannot write \"{}\": the tensor has more than {} axes", path, kLargestRank);
  const Tensor elements = has_strings ? to_padded_characters(tensor) : tensor;
  const std::string code =
      has_strings ? fmt::format("U{}", elements.shape().back()) : std::string(spellings->code);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : '<', code,
                  join(tensor.shape(), ", ", [](int64_t extent) { return std::to_string(extent); }),
                  tensor.shape().size() == 1 ? "," : "");
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  const size_t prefix_bytes = kMagic.size() + 4;
  header.resize(round_up(prefix_bytes + header.size() + 1, 64) - prefix_bytes, ' ');
  header.back() = '\n';

  AtomicFile file(path);
  file.write(kMagic);
  file.write(std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)});
  file.write(header);
  file.write({static_cast<const std::byte*>(elements.host_data()), elements.bytes()});
  file.commit();
}

}  // namespace ingot::runtime
