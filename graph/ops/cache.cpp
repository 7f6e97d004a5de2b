#include "graph/ops/cache.h"

#include "graph/ops/movement.h"

namespace ingot::graph {

bool extends_cache(const Node& node) {
  const auto* concat = node.as<Concat>();
  return concat != nullptr && concat->axis == kTokenAxis && node.inputs.size() == 2 &&
         node.inputs[0].rank() == kCacheRank && runtime::is_float(node.inputs[0].dtype()) &&
         !node.inputs[0].shape()[kTokenAxis].is_integer();
}

void WriteTokens::define(Definition& definition) const {
  const Buffer& past = definition.input(0);
  const Buffer& fresh = definition.input(1);
  Shape shape = past->shape;
  shape[kTokenAxis] = length;
  definition.output(definition.compute("present", shape, [&](const Indices& at) {
    const Expr start = definition.input(2)({at[0]});
    const Expr offset = at[kTokenAxis] - start;
    const Expr written =
        tir::if_else(offset < fresh->shape[kTokenAxis], fresh({at[0], at[1], offset, at[3]}), 0);
    return tir::if_else(offset < 0, past(at), written);
  }));
}

}  // namespace ingot::graph
