#include "graph/ir/graph.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "tir/text/printer.h"

namespace ingot::graph {

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", runtime::name_of(type.dtype), tir::to_string(type.shape));
}

std::optional<std::vector<int64_t>> static_shape(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    if (!extent.is_integer()) return std::nullopt;
    extents.push_back(extent.integer());
  }
  return extents;
}

Shape to_shape(const std::vector<int64_t>& extents) { return {extents.begin(), extents.end()}; }

void check_size(const TensorType& type) {
  int64_t room = tir::kLargestSize;
  for (const Expr& extent : type.shape) {
    // An empty tensor's other extents count too, since its strides are still worked out.
    if (extent.is_integer()) room /= std::max<int64_t>(extent.integer(), 1);
  }
  if (room == 0) throw Error("a tensor of type {} is too large: the limit is 2^48 elements", to_string(type));
}

Value constant(Tensor data, std::string name) {
  // Folding moves only the addresses of strings, whose text belongs to other constants.
  if (data.dtype() == DType::String) data = data.clone();
  TensorType type{data.dtype(), to_shape(data.shape())};
  check_size(type);
  return Value(
      {.type = std::move(type), .name = std::move(name), .data = std::move(data), .is_constant = true});
}

Value scalar(DType dtype, double value) {
  const Tensor data = Tensor::empty(dtype, {});
  if (runtime::is_float(dtype)) {
    runtime::store_number(dtype, data.data(), value);
  } else {
    runtime::store_integer(dtype, data.data(), tir::constant(dtype, value).integer());
  }
  return constant(data);
}

std::optional<std::vector<Expr>> known_elements(const Value& value) {
  if (!value->data) return value->elements;
  std::vector<Expr> elements;
  for (int64_t i = 0; i < value->data->size(); ++i) {
    if (runtime::is_float(value.dtype())) {
      elements.push_back(tir::constant(value.dtype(), value->data->number_at(i)));
    } else {
      const int64_t element = value->data->integer_at(i);
      elements.push_back(value.dtype() == DType::Bool ? tir::boolean(element != 0) : Expr(element));
    }
  }
  return elements;
}

std::string to_string(const Origin& origin) {
  const std::string opset = origin.opset > 0 ? fmt::format(", opset {}", origin.opset) : "";
  return fmt::format("node \"{}\" ({}{})", origin.name, origin.op_type, opset);
}

void merge(Origins& origins, const Origins& more) {
  // The set holds views of the names, which therefore must not move.
  origins.reserve(origins.size() + more.size());
  std::set<std::tuple<std::string_view, std::string_view, int>> known;
  const auto note = [&](const Origin& origin) {
    return known.emplace(origin.name, origin.op_type, origin.opset).second;
  };
  for (const Origin& origin : origins) note(origin);
  for (const Origin& origin : more) {
    if (note(origin)) origins.push_back(origin);
  }
}

}  // namespace ingot::graph
