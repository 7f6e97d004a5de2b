#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <variant>

#include "runtime/core/error.h"
#include "vm/artifact/fields.h"

// How an artifact stores values. Numbers and enums: little-endian, at their own width. Strings and vectors:
// a u64 count, then the items. Variants: a u8 position, then the value. Structs: their fields in order.

namespace ingot::vm {

static_assert(std::endian::native == std::endian::little);

class Encoder {
 public:
  template <typename T>
  void write(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      write<uint64_t>(value.size());
      bytes_ += value;
    } else if constexpr (kIsVector<T>) {
      write<uint64_t>(value.size());
      for (const auto& item : value) write(item);
    } else {
      for_each_field(value, [this](const auto& field) { this->write(field); });
    }
  }

  template <typename... Alternatives>
  void write(const std::variant<Alternatives...>& value) {
    write<uint8_t>(value.index());
    std::visit([this](const auto& alternative) { this->write(alternative); }, value);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Trusts nothing that it reads: memory grows only with bytes that are really there.
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <typename T>
  void read(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      std::memcpy(&value, take(sizeof value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      const auto length = next<uint64_t>();
      value.assign(take(length), length);
    } else if constexpr (kIsVector<T>) {
      for (auto left = next<uint64_t>(); left > 0; --left) read(value.emplace_back());
    } else {
      for_each_field(value, [this](auto& field) { this->read(field); });
    }
  }

  template <typename... Alternatives>
  void read(std::variant<Alternatives...>& value) {
    const int wanted = next<uint8_t>();
    if (wanted >= sizeof...(Alternatives)) throw Error("it holds an unknown tag, {}", wanted);
    int position = 0;
    ((position++ == wanted ? read(value.template emplace<Alternatives>()) : void()), ...);
  }

  bool is_at_end() const { return rest_.empty(); }

 private:
  template <typename T>
  T next() {
    T value;
    read(value);
    return value;
  }

  const char* take(size_t bytes) {
    if (bytes > rest_.size()) throw Error("a record runs past the end of its section");
    return reinterpret_cast<const char*>(std::exchange(rest_, rest_.subspan(bytes)).data());
  }

  std::span<const std::byte> rest_;
};

template <typename... Values>
std::string encode(const Values&... values) {
  Encoder encoder;
  (encoder.write(values), ...);
  return encoder.take();
}

/// Fills empty `values` from `bytes`, which must hold them and nothing more.
template <typename... Values>
void decode(std::span<const std::byte> bytes, Values&... values) {
  Decoder decoder(bytes);
  (decoder.read(values), ...);
  if (!decoder.is_at_end()) throw Error("a section goes on past its last record");
}

}  // namespace ingot::vm
