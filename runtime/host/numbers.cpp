// Host functions between numbers and their text. No locale has a say.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/host/built_in.h"
#include "runtime/io/table.h"

namespace ingot::runtime {
namespace {

constexpr std::string_view kBlanks = " \t\n\v\f\r";

template <typename Number>
std::string text_of(Number number, [[maybe_unused]] bool is_fixed) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (is_fixed) return fmt::format("{:f}", number);
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
    return fmt::format("{:.8g}", number);  // As many digits as ONNX Runtime gives.
  } else {
    return fmt::format("{}", number);
  }
}

template <typename Number>
void format_all(HostFrame& frame, bool is_fixed) {
  const Tensor& input = frame.input(0);
  std::ranges::transform(input.values<const Number>(), frame.output<StringElement>(0, input.shape()).begin(),
                         [&](Number number) { return frame.strings().add(text_of(number, is_fixed)); });
}

/// An integer may have a fraction, which is dropped.
template <typename Number>
Number parse(std::string_view whole) {
  std::string_view text = whole.substr(0, whole.find_last_not_of(kBlanks) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  const bool is_fraction = std::is_integral_v<Number> && text.starts_with('.') &&
                           text.find_first_not_of("0123456789", 1) == std::string_view::npos;
  if (error == std::errc() && (text.empty() || is_fraction)) return number;
  constexpr size_t kMostShown = 64;
  throw Error(R"("{}" is {} {})", printable(std::string(whole.substr(0, kMostShown))),
              error == std::errc::result_out_of_range ? "out of the range of" : "not a number of type",
              name_of(dtype_of<Number>()));
}

template <typename Number>
void parse_all(HostFrame& frame) {
  const Tensor& input = frame.input(0);
  std::ranges::transform(input.values<const StringElement>(), frame.output<Number>(0, input.shape()).begin(),
                         parse<Number>, &StringElement::view);
}

}  // namespace

BoundHostFunction bind_format(const HostAttributes& attributes) {
  return [is_fixed = attributes.get<int64_t>("fixed") != 0](HostFrame& frame) {
    switch (frame.input(0).dtype()) {
      case DType::I64: return format_all<int64_t>(frame, is_fixed);
      case DType::U64: return format_all<uint64_t>(frame, is_fixed);
      default: return format_all<double>(frame, is_fixed);
    }
  };
}

BoundHostFunction bind_parse(const HostAttributes& attributes) {
  const auto& dtype = attributes.get<std::string>("dtype");
  return dtype == "i64" ? parse_all<int64_t> : dtype == "u64" ? parse_all<uint64_t> : parse_all<double>;
}

}  // namespace ingot::runtime
