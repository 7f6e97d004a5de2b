#pragma once

#include <optional>

#include "plan/vocabulary.h"

namespace ingot::plan {

/// How an operator may share a kernel. It is read off the compute definition, and never declared.
enum class FusionClass : uint8_t {
  Map,     ///< One stage with no reduction: elementwise work, broadcasts, and all index remapping.
  Anchor,  ///< Several stages, reductions as a rule. Maps may join it on either side.
  Opaque,  ///< Loop-level code, or several outputs. It stays alone.
};

FusionClass classify(const Definition& definition);

/// Says where a map puts the one output element that each element of an input goes into.
struct Placement {
  /// Where set, the element keeps its row-major position, and `sources` is empty.
  bool is_reshape = false;
  /// For each dimension of the output, the input's dimension that it follows; none where its extent is one.
  std::vector<std::optional<size_t>> sources;
  /// Whether the element keeps its very indices.
  bool is_identity = false;
  /// How many times the map mentions the element.
  size_t reads = 0;

  Indices apply(const Indices& indices, const Shape& from, const Shape& to) const;
};

/// Gives nothing unless the input's elements and the output's correspond one to one.
std::optional<Placement> placement_of(const Node& node, const Definition& definition, size_t input);

}  // namespace ingot::plan
