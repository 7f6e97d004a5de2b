#include "frontend/operators/ml/keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontend/operators/statements.h"
#include "frontend/operators/text/strings.h"
#include "runtime/core/strings.h"

namespace ingot::frontend {
namespace {

using Integers = std::vector<int64_t>;

template <typename Element>
Tensor vector_of(const std::vector<Element>& elements) {
  return Tensor::from<Element>({std::ssize(elements)}, elements);
}

std::string_view kind_of(DType dtype) {
  return dtype == DType::String ? "strings"
         : is_float(dtype)      ? "floats"
         : is_integer(dtype)    ? "integers"
                                : name_of(dtype);
}

bool is_less(const Tensor& keys, int64_t left, int64_t right) {
  if (keys.dtype() == DType::String) return keys.string_at(left) < keys.string_at(right);
  if (!is_float(keys.dtype())) return keys.integer_at(left) < keys.integer_at(right);
  return !std::isnan(keys.number_at(left)) && !(keys.number_at(left) >= keys.number_at(right));
}

/// For integers that lie close together, as the codes of categories do. Null for any others.
Value look_up(Builder& builder, const Value& input, const Tensor& keys, const Integers& order) {
  const int64_t least = keys.integer_at(order.front());
  const int64_t greatest = keys.integer_at(order.back());
  const int64_t most_entries = 64 + 4 * keys.size();
  if (least < -tir::kLargestSize || greatest > tir::kLargestSize || greatest - least >= most_entries)
    return {};
  // There is an entry on each side for all that are out of range.
  Integers table(greatest - least + 3, -1);
  for (const int64_t position : order) table[keys.integer_at(position) - least + 1] = position;
  return compute(
      builder, "look_up", {input, graph::constant(vector_of(table))}, input.shape(),
      [=](Definition& definition, const Indices& at) {
        return definition.input(1)({clamp(definition.input(0)(at), least - 1, greatest + 1) - (least - 1)});
      });
}

/// A binary search with no branches. `sorted` is not empty, and `positions` has an entry for each of it.
Value search(Builder& builder, const Value& input, const Tensor& sorted, const Integers& positions) {
  const auto define = [count = sorted.size()](Definition& definition) {
    const Buffer& elements = definition.input(0);
    const Buffer& keys = definition.input(1);
    const Buffer found = definition.buffer("found", DType::I64, elements->shape);
    definition.procedure("search", elements->shape, [&](const Indices& at) {
      return with_cell("first", 0, [&](const Cell& first) {
        std::vector<Stmt> steps;
        for (int64_t left = count; left > 1; left -= left / 2) {
          const Expr middle = first.get() + left / 2;
          steps.push_back(first.set(select(keys({middle}) <= elements(at), middle, first.get())));
        }
        const Expr is_there = equal(keys({first.get()}), elements(at));
        steps.push_back(store(found, at, select(is_there, definition.input(2)({first.get()}), -1)));
        return sequence(steps);
      });
    });
    definition.output(found);
  };
  return builder.define("search", {input, graph::constant(sorted), graph::constant(vector_of(positions))},
                        define)[0];
}

Value find_integers(Builder& builder, const Value& input, const Tensor& keys) {
  const Integers order = ascending_positions(keys);
  if (const Value found = look_up(builder, input, keys, order)) return found;
  Integers sorted;
  for (const int64_t position : order) sorted.push_back(keys.integer_at(position));
  return search(builder, input, vector_of(sorted), order);
}

Value find_floats(Builder& builder, const Value& input, const Tensor& keys) {
  const Integers order = ascending_positions(keys);
  std::vector<double> sorted;
  for (const int64_t position : order) sorted.push_back(keys.number_at(position));
  const Value found = search(builder, input, vector_of(sorted), order);
  if (!std::isnan(sorted.back())) return found;
  return map(builder, "find_nan", {input, found},
             [&](const auto& x) { return select(is_nan(x[0]), order.back(), x[1]); });
}

}  // namespace

Value find_keys(Builder& builder, const Value& input, const Tensor& keys) {
  if (kind_of(comparable(input).dtype()) != kind_of(keys.dtype()))
    throw Error("its keys are {}, but its input holds {}", kind_of(keys.dtype()), kind_of(input.dtype()));
  if (keys.size() == 0) return filled(builder, input.shape(), -1);
  if (is_float(keys.dtype())) return find_floats(builder, cast(builder, input, DType::F64), keys);
  if (keys.dtype() != DType::String) return find_integers(builder, cast(builder, input, DType::I64), keys);
  return call_host(builder, "ingot.find", {{{"keys", runtime::strings_of(keys)}}}, {input},
                   {{DType::I64, input.shape()}})[0];
}

std::vector<int64_t> ascending_positions(const Tensor& keys) {
  Integers order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t one, int64_t other) {
    return is_less(keys, one, other) || (!is_less(keys, other, one) && one > other);
  });
  const auto repeats =
      std::ranges::unique(order, [&](int64_t left, int64_t right) { return !is_less(keys, left, right); });
  order.erase(repeats.begin(), repeats.end());
  return order;
}

Tensor list_attribute(const Call& call, std::initializer_list<std::string_view> names) {
  std::vector<Tensor> lists;
  for (const std::string_view name : names) {
    if (!call.has(name)) continue;
    if (name.ends_with("tensor")) {
      const Tensor tensor = call.tensor(name);
      lists.push_back(tensor.reshaped({tensor.size()}));
    } else if (name.ends_with("floats")) {
      const std::vector<double> numbers = call.numbers(name);
      lists.push_back(vector_of(std::vector<float>(numbers.begin(), numbers.end())));
    } else if (name.ends_with("int64s") || name.starts_with("int64")) {
      lists.push_back(vector_of(call.integers(name)));
    } else {
      const std::vector<std::string> strings = call.texts(name);
      lists.push_back(Tensor::from_strings({std::ssize(strings)}, strings));
    }
  }
  // Some exporters write the unused ones too, as empty lists.
  if (std::ranges::any_of(lists, &Tensor::size))
    std::erase_if(lists, [](const Tensor& list) { return list.size() == 0; });
  if (lists.size() != 1)
    throw Refusal("it must have exactly one of the attributes {}", fmt::join(names, ", "));
  return lists[0];
}

}  // namespace ingot::frontend
