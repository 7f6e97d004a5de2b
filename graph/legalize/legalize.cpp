#include "graph/legalize/legalize.h"

#include "graph/ir/control_flow.h"
#include "graph/legalize/kernel_builder.h"
#include "graph/ops/movement.h"

namespace ingot::graph {

Function legalize(const Function& function, bool fuse) {
  std::vector<Group> groups;
  if (fuse) groups = find_groups(function);
  for (size_t i = 0; !fuse && i < function.nodes.size(); ++i) groups.push_back({{i}, i});

  Function result{function.name, function.parameters, {}, function.results};
  for (const Group& group : groups) {
    Node node = function.nodes[group.leader];
    if (node.as<Reshape>()) node.op = std::make_shared<const View>();
    result.nodes.push_back(node.op->is_instruction() ? std::move(node) : build_kernel(function, group));
  }
  return transform_bodies(std::move(result), [fuse](const Function& body) { return legalize(body, fuse); });
}

}  // namespace ingot::graph
