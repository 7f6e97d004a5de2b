#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <vector>

// Lets the verifier, the disassembler and the artifact's encoding treat all instructions alike, so that an
// instruction's fields are listed only in its struct.

namespace ingot::vm {

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;

/// Stands for any field in a trial initialisation.
struct AnyField {
  template <typename T>
  operator T() const;
};

/// An aggregate has as many fields as the longest initialiser that it takes.
template <typename T, typename... Fields>
constexpr size_t count_fields() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return count_fields<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// A tuple of references to the fields of an aggregate.
template <typename T>
auto fields_of(T& value) {
  constexpr size_t kCount = count_fields<std::remove_const_t<T>>();
  if constexpr (kCount == 0) {
    return std::tie();
  } else if constexpr (kCount == 1) {
    auto& [a] = value;
    return std::tie(a);
  } else if constexpr (kCount == 2) {
    auto& [a, b] = value;
    return std::tie(a, b);
  } else if constexpr (kCount == 3) {
    auto& [a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (kCount == 4) {
    auto& [a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (kCount == 5) {
    auto& [a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (kCount == 6) {
    auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (kCount == 7) {
    auto& [a, b, c, d, e, f, g] = value;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (kCount == 8) {
    auto& [a, b, c, d, e, f, g, h] = value;
    return std::tie(a, b, c, d, e, f, g, h);
  } else if constexpr (kCount == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = value;
    return std::tie(a, b, c, d, e, f, g, h, i);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j);
  }
}

/// Calls `visit` on each field, in order.
template <typename T, typename Visit>
void for_each_field(T& value, const Visit& visit) {
  std::apply([&](auto&... fields) { (visit(fields), ...); }, fields_of(value));
}

template <typename Op>
concept HasResult = requires(Op instruction) { instruction.result; };

/// Calls `visit` on each field of an instruction but its result.
template <typename Op, typename Visit>
void for_each_operand(const Op& instruction, const Visit& visit) {
  size_t left = count_fields<Op>() - (HasResult<Op> ? 1 : 0);
  for_each_field(instruction, [&](const auto& field) {
    if (left == 0) return;
    --left;
    visit(field);
  });
}

}  // namespace ingot::vm
