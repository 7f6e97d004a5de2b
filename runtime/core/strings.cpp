#include "runtime/core/strings.h"

#include <functional>
#include <utility>

#include "runtime/core/shape.h"
#include "runtime/core/utf8.h"
#include "runtime/platform/memory.h"

namespace ingot::runtime {
namespace {

static_assert(sizeof(StringElement) == sizeof(int64_t));

constexpr size_t kSmallestBlock = 4096;

/// Puts the elements and their text in one block.
template <typename Item, typename View>
Tensor pack(std::vector<int64_t> shape, std::span<const Item> items, const View& view) {
  const size_t element_bytes = items.size() * sizeof(StringElement);
  size_t bytes = element_bytes;
  for (const Item& item : items) bytes += StringElement::bytes_for(std::invoke(view, item));
  const std::shared_ptr<std::byte> block = allocate_host(bytes);
  auto* element = reinterpret_cast<StringElement*>(block.get());
  char* next = reinterpret_cast<char*>(block.get()) + element_bytes;
  for (const Item& item : items) {
    const std::string_view text = std::invoke(view, item);
    *element++ = StringElement::write(text, next);
    next += StringElement::bytes_for(text);
  }
  return {DType::String, std::move(shape), block.get(), block};
}

}  // namespace

StringElement StringElement::write(std::string_view text, char* memory) {
  const size_t length = text.size();
  std::memcpy(memory, &length, sizeof length);
  char* const start = memory + sizeof length;
  start[text.copy(start, length)] = '\0';
  return StringElement(start);
}

StringElement StringPool::add(std::string_view text) {
  const size_t bytes = StringElement::bytes_for(text);
  if (bytes > capacity_ - used_) {
    // With room for all so far, so that one block soon serves a whole run.
    const size_t capacity = std::max({kSmallestBlock, 2 * capacity_, used_bytes() + bytes});
    blocks_.push_back(allocate_host(capacity));
    capacity_ = capacity;
    earlier_bytes_ += std::exchange(used_, 0);
  }
  char* const memory = reinterpret_cast<char*>(blocks_.back().get()) + used_;
  used_ += bytes;
  return StringElement::write(text, memory);
}

void StringPool::clear() {
  if (blocks_.size() > 1) blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  used_ = earlier_bytes_ = 0;
}

Tensor make_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings) {
  if (byte_size(DType::String, shape) != strings.size() * sizeof(StringElement))
    throw Error("{} strings do not fill a tensor of type {}", strings.size(),
                type_name(DType::String, shape));
  for (size_t position = 0; position < strings.size(); ++position) {
    if (!is_utf8(strings[position])) refuse_utf8(strings[position], fmt::format("string {}", position));
  }
  return pack(std::move(shape), strings, std::identity());
}

Tensor copy_strings(const Tensor& source) {
  return pack(source.shape(), source.values<const StringElement>(), &StringElement::view);
}

std::vector<std::string> strings_of(const Tensor& tensor) {
  std::vector<std::string> strings;
  for (const StringElement element : tensor.values<const StringElement>())
    strings.emplace_back(element.view());
  return strings;
}

}  // namespace ingot::runtime
