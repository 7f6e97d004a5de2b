#include "graph/legalize/legalize.h"

#include "graph/ir/control_flow.h"
#include "graph/legalize/concat_in_place.h"
#include "graph/legalize/kernel_builder.h"
#include "graph/legalize/versions.h"
#include "graph/ops/movement.h"
#include "graph/passes/keep_tensors.h"

namespace ingot::graph {

Function legalize(const Function& function, bool fuse) {
  std::vector<Group> groups;
  if (fuse) groups = find_groups(function);
  for (size_t i = 0; !fuse && i < function.nodes.size(); ++i) groups.push_back({{i}, i});

  Function result{function.name, function.parameters, {}, function.results};
  InPlaceConcats concats(function);
  for (const Group& group : groups) {
    Node node = function.nodes[group.leader];
    if (has_two_versions(node)) {
      for (Node& part : build_versions(function, group)) result.nodes.push_back(std::move(part));
      continue;
    }
    if (node.as<Reshape>()) node.op = std::make_shared<const View>();
    if (node.as<Concat>() && group.nodes.size() == 1)
      node = concats.replace(node, result.nodes).value_or(node);
    if (!node.op->is_instruction()) {
      const bool is_movable = fuse && classify(define(node)) != FusionClass::Opaque;
      node = build_kernel(function, group, *node.op);
      if (is_movable) concats.offer(node, result.nodes.size());
    }
    result.nodes.push_back(std::move(node));
  }
  result = keep_tensors(function, std::move(result));
  return transform_bodies(std::move(result), [fuse](const Function& body) { return legalize(body, fuse); });
}

}  // namespace ingot::graph
