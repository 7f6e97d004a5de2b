#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"

// An element of a tensor of strings is the address of its text. So kernels move strings as they move any
// other eight bytes, on a GPU too, and only the host ever reads the text. A Tensor keeps its text alive.
// Within a run, the text belongs to an input, a constant or the run's StringPool.

namespace ingot::runtime {

/// It does not own its text, which is UTF-8, has its length before it and a zero after it.
class StringElement {
 public:
  StringElement() = default;

  /// The memory that `write` takes.
  static size_t bytes_for(std::string_view text) { return sizeof(size_t) + text.size() + 1; }
  static StringElement write(std::string_view text, char* memory);
  /// From the address of one's text, which is all that C sees of it.
  static StringElement at(const char* text) { return StringElement(text); }

  std::string_view view() const {
    if (text_ == nullptr) return "";
    size_t length = 0;
    std::memcpy(&length, text_ - sizeof length, sizeof length);
    return {text_, length};
  }
  /// Strings at one address are equal, but equal ones may have two.
  bool is(StringElement other) const { return text_ == other.text_; }

 private:
  explicit StringElement(const char* text) : text_(text) {}

  /// Null is the empty string, so that a kernel pads strings as it pads numbers.
  const char* text_ = nullptr;
};

template <>
constexpr DType dtype_of<StringElement>() {
  return DType::String;
}

/// Holds the strings that a run makes.
class StringPool {
 public:
  /// A copy, which lasts until `clear`.
  StringElement add(std::string_view text);
  /// It keeps its memory for the next strings.
  void clear();
  size_t used_bytes() const { return earlier_bytes_ + used_; }

 private:
  std::vector<std::shared_ptr<std::byte>> blocks_;
  /// Of the last block.
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t earlier_bytes_ = 0;
};

/// A tensor with copies of these strings. Throws an Error unless they fill the shape and each is UTF-8.
Tensor make_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings);
/// A tensor with the same strings, which has text of its own and no null address.
Tensor copy_strings(const Tensor& source);
std::vector<std::string> strings_of(const Tensor& tensor);

}  // namespace ingot::runtime
