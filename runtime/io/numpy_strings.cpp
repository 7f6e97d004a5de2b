#include "runtime/io/numpy_strings.h"

#include "runtime/core/strings.h"
#include "runtime/core/utf8.h"

namespace ingot::runtime {
namespace {

template <typename Character>
std::string decode(std::span<const Character> characters) {
  while (!characters.empty() && characters.back() == 0) characters = characters.first(characters.size() - 1);
  if constexpr (sizeof(Character) == 1) return {characters.begin(), characters.end()};
  std::string text;
  for (const Character character : characters) append_utf8(text, character);
  return text;
}

template <typename Character>
Tensor decode_all(const Tensor& characters) {
  std::vector<int64_t> shape = characters.shape();
  const int64_t width = shape.back();
  shape.pop_back();
  std::vector<std::string> strings(Tensor::empty(DType::U8, shape).size());
  const std::span<const Character> all = characters.values<const Character>();
  for (size_t index = 0; index < strings.size(); ++index)
    strings[index] = decode(all.subspan(index * width, width));
  return Tensor::from_strings(std::move(shape), strings);
}

}  // namespace

Tensor from_padded_characters(const Tensor& characters) {
  return characters.dtype() == DType::U8 ? decode_all<uint8_t>(characters) : decode_all<uint32_t>(characters);
}

Tensor to_padded_characters(const Tensor& strings) {
  const std::span<const StringElement> elements = strings.values<const StringElement>();
  size_t width = 1;
  for (const StringElement element : elements) width = std::max(width, count_characters(element.view()));
  std::vector<int64_t> shape = strings.shape();
  shape.push_back(static_cast<int64_t>(width));
  Tensor characters = Tensor::zeros(DType::U32, std::move(shape));
  for (size_t index = 0; index < elements.size(); ++index)
    std::ranges::copy(to_code_points(elements[index].view()), &characters.values<uint32_t>()[index * width]);
  return characters;
}

}  // namespace ingot::runtime
