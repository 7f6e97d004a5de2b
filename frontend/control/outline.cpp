#include "frontend/control/outline.h"

namespace ingot::frontend {

void Outline::add(const tir::Shape& shape) {
  tir::Shape& known = shapes.try_emplace(shape.size(), shape).first->second;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (known[axis] != shape[axis]) known[axis] = {};
  }
}

void Outline::add(const Outline& other, const graph::Builder& builder) {
  for (auto [rank, shape] : other.shapes) {
    for (tir::Expr& extent : shape) {
      if (extent && !builder.can_use(extent)) extent = {};
    }
    add(shape);
  }
}

}  // namespace ingot::frontend
