#include "tune/search/sizes.h"

#include <algorithm>
#include <utility>

#include "graph/ir/instructions.h"
#include "runtime/core/text.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/traverse.h"
#include "vm/sample_inputs.h"

namespace ingot::tune {
namespace {

/// Oldest first, so that each formula comes after the sizes that it builds on.
std::vector<const graph::NameSize*> namings_in(const std::vector<graph::Function>& functions) {
  std::vector<const graph::NameSize*> namings;
  for (const graph::Function& function : functions) {
    for (const graph::Node& node : function.nodes) {
      if (const auto* naming = node.as<graph::NameSize>()) namings.push_back(naming);
    }
  }
  std::ranges::sort(namings, {}, [](const graph::NameSize* naming) { return naming->size->integer; });
  return namings;
}

}  // namespace

int64_t SizePoint::evaluate(const tir::Expr& formula) const {
  tir::Substitution values;
  for (const tir::Var& size : tir::variables_of(formula)) {
    const auto given = named.find(size.name());
    values[size] = derived.contains(size) ? derived.at(size)
                   : given != named.end() ? given->second
                                          : tir::estimate(size);
  }
  const tir::Expr value = tir::simplify(tir::substitute(formula, values));
  return value.is_integer() ? value.integer() : tir::kTypicalSize;
}

SizeLists complete_sizes(SizeLists sizes, const vm::Program& program) {
  SizeLists assumed;
  for (const vm::Function& function : program.functions) {
    for (const vm::Parameter& input : function.signature.inputs) {
      for (size_t axis = 0; axis < input.shape.size(); ++axis) {
        const auto* symbol = std::get_if<std::string>(&input.shape[axis]);
        if (symbol == nullptr) continue;
        assumed.try_emplace(symbol->empty() ? fmt::format("{}[{}]", input.name, axis) : *symbol, 1,
                            axis == 0 ? vm::kDefaultBatchSize : vm::kDefaultSize);
      }
    }
  }
  for (auto& [name, values] : sizes) {
    if (!assumed.contains(name)) {
      throw Error("the model has no symbolic dimension \"{}\"; its symbolic dimensions: {}", name,
                  runtime::quoted_names(assumed, &SizeLists::value_type::first));
    }
    if (values.empty() || std::ranges::min(values) < 1 || std::ranges::max(values) > tir::kLargestSize)
      throw Error("the sizes of \"{}\" must be one or more numbers from 1 to {}", name, tir::kLargestSize);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
  }
  sizes.merge(assumed);
  return sizes;
}

std::vector<SizePoint> combinations_of(const SizeLists& sizes,
                                       const std::vector<graph::Function>& functions) {
  constexpr size_t kMostPoints = 16;
  std::vector<SizePoint> points(1);
  for (const auto& [name, values] : sizes) {
    if (points.size() * values.size() > kMostPoints)
      throw Error("the sizes make more than {} combinations, and every trial would measure each",
                  kMostPoints);
    for (const SizePoint& shorter : std::exchange(points, {})) {
      for (const int64_t value : values) {
        SizePoint& point = points.emplace_back(shorter);
        point.named[name] = value;
        point.label += fmt::format("{}{}={}", point.label.empty() ? "" : " ", name, value);
      }
    }
  }
  for (const graph::NameSize* naming : namings_in(functions)) {
    for (SizePoint& point : points) point.derived.emplace(naming->size, point.evaluate(naming->formula));
  }
  return points;
}

}  // namespace ingot::tune
