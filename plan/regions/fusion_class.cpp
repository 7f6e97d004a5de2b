#include "plan/regions/fusion_class.h"

#include <algorithm>

#include "graph/ir/program.h"
#include "graph/ops/movement.h"
#include "tir/ir/traverse.h"

namespace ingot::plan {

FusionClass classify(const Definition& definition) {
  const std::vector<Stage>& stages = definition.stages();
  const bool has_procedure =
      std::ranges::any_of(stages, [](const Stage& stage) { return bool{stage.procedure}; });
  if (has_procedure || stages.empty() || definition.outputs() != std::vector{stages.back().output}) {
    return FusionClass::Opaque;
  }
  return stages.size() == 1 && is_map(stages[0]) ? FusionClass::Map : FusionClass::Anchor;
}

Indices Placement::apply(const Indices& indices, const Shape& from, const Shape& to) const {
  if (is_reshape) return graph::reshape_indices(indices, from, to);
  Indices result;
  for (const std::optional<size_t>& source : sources) result.push_back(source ? indices[*source] : 0);
  return result;
}

std::optional<Placement> placement_of(const Node& node, const Definition& definition, size_t input) {
  if (node.as<graph::Reshape>()) return Placement{.is_reshape = true, .reads = 1};
  const Stage& stage = definition.stages()[0];
  const Buffer& buffer = definition.input(input);
  std::vector<tir::Access> reads = tir::accesses_of(stage.value);
  std::erase_if(reads, [&](const tir::Access& read) { return read.buffer != buffer; });
  if (reads.empty() || std::ranges::count(reads, reads[0].indices, &tir::Access::indices) != reads.size()) {
    return std::nullopt;
  }

  Placement placement{.sources = std::vector<std::optional<size_t>>(stage.axes.size()),
                      .is_identity = buffer->shape == stage.output->shape,
                      .reads = reads.size()};
  for (size_t dimension = 0; dimension < buffer.rank(); ++dimension) {
    // An index from data must be checked, even where there is only one element to choose.
    if (buffer->shape[dimension].is_integer(1) && !reads[0].indices[dimension]->touches_data) continue;
    const size_t axis = std::ranges::find(stage.indices, reads[0].indices[dimension]) - stage.indices.begin();
    if (axis == stage.axes.size() || placement.sources[axis] ||
        stage.axes[axis].extent != buffer->shape[dimension]) {
      return std::nullopt;
    }
    placement.sources[axis] = dimension;
    placement.is_identity &= axis == dimension;
  }
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (!placement.sources[axis] && !stage.axes[axis].extent.is_integer(1)) return std::nullopt;
  }
  return placement;
}

}  // namespace ingot::plan
