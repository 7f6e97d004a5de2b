#pragma once

#include <map>

#include "graph/ir/builder.h"

namespace ingot::frontend {

/// What some tensors have in common: the items of a sequence, or a value on each path that leads to it.
struct Outline {
  bool operator==(const Outline&) const = default;

  /// Widens it to cover one more shape.
  void add(const tir::Shape& shape);
  /// The same for several, of whose extents it keeps only those that `builder` can use.
  void add(const Outline& other, const graph::Builder& builder);

  /// For each rank among them, the extents. Those that differ or are not known are null.
  std::map<size_t, tir::Shape> shapes;
};

}  // namespace ingot::frontend
