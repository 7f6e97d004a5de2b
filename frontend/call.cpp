#include "frontend/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/onnx/element_types.h"

namespace ingot::frontend {
namespace {

template <typename Kind>
Kind read(const Call& call, std::string_view name, std::string_view kind, std::optional<Kind> fallback = {}) {
  const auto found = call.attributes.find(name);
  if (found == call.attributes.end()) {
    if (!fallback) throw Refusal(R"(the attribute "{}" is missing)", name);
    return *std::move(fallback);
  }
  call.read_attributes.insert(found->first);
  const Kind* value = std::get_if<Kind>(&found->second);
  if (value == nullptr) throw Refusal(R"(the attribute "{}" must be {})", name, kind);
  return *value;
}

template <typename Item>
std::vector<Item> read_list(const Call& call, std::string_view name, std::string_view kind) {
  return read<std::vector<Item>>(call, name, kind, std::vector<Item>());
}

void check_length(std::string_view name, size_t length, size_t most) {
  if (length > most) throw Error(R"("{}" has {} entries, but can have at most {})", name, length, most);
}

/// Empty for one that is too long to show.
std::string short_text(const Attribute& attribute) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return std::to_string(*integer);
  if (const auto* number = std::get_if<double>(&attribute))
    return fmt::format("{}", static_cast<float>(*number));
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  const auto* integers = std::get_if<std::vector<int64_t>>(&attribute);
  return integers != nullptr && integers->size() <= 8 ? fmt::format("[{}]", fmt::join(*integers, ", ")) : "";
}

}  // namespace

const Datum& Call::datum(size_t index) const {
  if (!has_input(index)) throw Error("input {} is missing", index);
  read_inputs.insert(index);
  return operands[index];
}

const Value& Call::input(size_t index) const {
  const Datum& operand = datum(index);
  if (!operand.tensor || operand.is_present) throw Error(R"("{}" must be a tensor)", node.inputs[index]);
  return operand.tensor;
}

const Value& Call::input(size_t index, size_t least_rank, size_t most_rank) const {
  const Value& value = input(index);
  if (value.rank() < least_rank || value.rank() > most_rank) {
    const std::string range = least_rank == most_rank ? std::to_string(least_rank)
                              : most_rank == SIZE_MAX ? fmt::format("at least {}", least_rank)
                                                      : fmt::format("{} to {}", least_rank, most_rank);
    throw Error(R"("{}" must have {} dimensions, but has {})", node.inputs[index], range, value.rank());
  }
  return value;
}

std::vector<Value> Call::inputs() const {
  std::vector<Value> values{input(0)};
  for (size_t i = 1; i < operands.size(); ++i) values.push_back(input(i));
  return values;
}

std::vector<Datum> Call::data(size_t first) const {
  std::vector<Datum> items;
  for (size_t i = first; i < operands.size(); ++i) items.push_back(has_input(i) ? datum(i) : Datum());
  return items;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return read(*this, name, "an integer", fallback);
}

int64_t Call::positive(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = integer(name, fallback);
  if (value < 1 || value > tir::kLargestSize) {
    throw Error(R"(the attribute "{}" must be a positive size, but is {})", name, value);
  }
  return value;
}

double Call::number(std::string_view name, std::optional<double> fallback) const {
  return read(*this, name, "a float", fallback);
}

std::string Call::text(std::string_view name, std::optional<std::string> fallback) const {
  return read(*this, name, "a string", std::move(fallback));
}

std::vector<int64_t> Call::integers(std::string_view name) const {
  return read_list<int64_t>(*this, name, "a list of integers");
}

std::vector<double> Call::numbers(std::string_view name) const {
  return read_list<double>(*this, name, "a list of floats");
}

std::vector<std::string> Call::texts(std::string_view name) const {
  return read_list<std::string>(*this, name, "a list of strings");
}

Tensor Call::tensor(std::string_view name) const { return read<StoredTensor>(*this, name, "a tensor")(); }

const OnnxGraph& Call::subgraph(std::string_view name) const {
  return *read<std::shared_ptr<const OnnxGraph>>(*this, name, "a graph");
}

OnnxType Call::type(std::string_view name) const { return read<OnnxType>(*this, name, "a type"); }

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && integer(name, 0) == 0 ? *fallback : dtype_from_onnx(integer(name));
}

size_t Call::axis(size_t rank, std::optional<int64_t> fallback) const {
  return normalize_axis(integer("axis", fallback), rank);
}

void Call::refuse_flags(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (flag(name)) throw Refusal("{} is not supported", name);
  }
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string value = text(name, "");
  if (value.empty()) return std::string(*choices.begin());
  if (std::ranges::find(choices, value) == choices.end()) {
    throw Refusal(R"(the attribute "{}" is "{}", but must be one of {})", name, value,
                  fmt::join(choices, ", "));
  }
  return value;
}

std::vector<Expr> Call::integers(std::string_view name, size_t input_index, size_t most) const {
  if (has_input(input_index)) return integers_input(input_index, most);
  const std::vector<int64_t> values = integers(name);
  check_length(name, values.size(), most);
  return graph::to_shape(values);
}

std::vector<Expr> Call::integers_input(size_t index, size_t most) const {
  const Value& value = input(index);
  const std::string& name = node.inputs[index];
  if (!is_integer(value.dtype())) throw Error(R"("{}" must hold integers)", name);
  const auto shape = graph::static_shape(value.shape());
  if (!shape)
    throw UnknownLength(fmt::format(R"(the length of "{}" must be known at compile time)", name), index);
  check_length(name, runtime::byte_size(DType::U8, *shape), most);
  return builder.elements(value);
}

Expr Call::integer_input(size_t index) const {
  const std::vector<Expr> values = integers_input(index);
  if (values.size() != 1) throw Error(R"("{}" must hold one integer)", node.inputs[index]);
  return values[0];
}

void Call::ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) read_attributes.emplace(name);
}

void refuse_unread(const Call& call) {
  for (const auto& [name, attribute] : call.attributes) {
    // ONNX leaves names with two underscores to tools. The first opsets could ask for work in place.
    const bool is_hint = name.starts_with("__") || name == "consumed_inputs";
    if (!is_hint && !call.read_attributes.contains(name))
      throw Refusal(R"(the attribute "{}" is not supported)", name);
  }
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (call.has_input(i) && !call.read_inputs.contains(i))
      throw Refusal(R"(the input "{}", number {}, is not supported)", call.node.inputs[i], i);
  }
}

std::string describe(const Call& call) {
  constexpr size_t kMostShown = 16;
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(call.operands.size(), kMostShown); ++i) {
    if (call.has_input(i)) parts.push_back(call.node.inputs[i] + ": " + to_string(call.operands[i]));
  }
  if (call.operands.size() > kMostShown)
    parts.push_back(fmt::format("and {} more", call.operands.size() - kMostShown));
  for (const auto& [name, attribute] : call.attributes) {
    if (const std::string text = short_text(attribute); !text.empty()) parts.push_back(name + ": " + text);
  }
  return parts.empty() ? "" : fmt::format("\n  {}", fmt::join(parts, "   "));
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw Error("axis {} is out of range for {} dimensions", axis, rank);
  return axis < 0 ? axis + count : axis;
}

}  // namespace ingot::frontend
