#include "plan/legalize.h"

#include "graph/passes/keep_tensors.h"
#include "plan/regions/concat_in_place.h"
#include "plan/regions/kernel_builder.h"

namespace ingot::plan {
namespace {

/// A kernel for each way to answer what the region's algorithms ask about sizes.
std::vector<BuiltKernel> build_versions(const std::shared_ptr<const Region>& region) {
  std::vector<BuiltKernel> built;
  for (std::vector<Version> pending(1); !pending.empty();) {
    const Version given = std::move(pending.back());
    pending.pop_back();
    const Version& answers = built.emplace_back(build_kernel(region, given)).call().version;
    for (size_t i = given.size(); i < answers.size(); ++i)
      pending.emplace_back(answers.begin(), answers.begin() + static_cast<ptrdiff_t>(i) + 1).back().second =
          true;
  }
  return built;
}

std::vector<Value> reusable_inputs_of(const BuiltKernel& kernel) {
  std::vector<Value> inputs;
  for (const size_t index : kernel.call().reusable_inputs) inputs.push_back(kernel.node.inputs[index]);
  return inputs;
}

/// A conditional call of each version, and an Assemble that gives their results the same memory.
void add_versions(const std::vector<BuiltKernel>& versions, std::vector<Node>& nodes) {
  const Node& general = versions.front().node;
  const bool agree_on_reuse = std::ranges::all_of(versions, [&](const BuiltKernel& each) {
    return reusable_inputs_of(each) == reusable_inputs_of(versions.front());
  });
  std::vector<Node> assemblies;
  for (const Value& output : general.outputs)
    assemblies.push_back({std::make_shared<const graph::Assemble>(), {}, {output}, general.origins});
  for (const BuiltKernel& version : versions) {
    RegionCall call = version.call();
    std::vector<Expr> conditions;
    for (const auto& [condition, holds] : call.version) conditions.push_back(holds ? condition : ~condition);
    call.condition = simplify(all_of(conditions));
    call.versions = static_cast<int>(versions.size());
    if (!agree_on_reuse) call.reusable_inputs.clear();
    Node& node = nodes.emplace_back(version.node);
    node.op = std::make_shared<const RegionCall>(std::move(call));
    for (size_t i = 0; i < node.outputs.size(); ++i)
      assemblies[i].inputs.push_back(node.outputs[i] = Value({.type = node.outputs[i].type()}));
  }
  nodes.insert(nodes.end(), assemblies.begin(), assemblies.end());
}

graph::Function legalize_regions(const graph::Function& function, std::vector<Region> regions,
                                 const graph::ValueSet& constants) {
  graph::Function result{function.name, function.parameters, {}, function.results};
  InPlaceConcats concats(function);
  for (Region& region : regions) {
    Node node = region.chains.back().anchor;
    const bool is_constant = !node.outputs.empty() && constants.contains(node.outputs[0]);
    if (!is_constant && node.as<graph::Reshape>()) node.op = std::make_shared<const graph::View>();
    if (!is_constant && node.as<graph::Concat>() && region.prologue.empty())
      node = concats.replace(node, result.nodes).value_or(node);
    if (!is_constant && region.target && !region.target->gpu && joins_many_parts(node))
      node = copy_each_part(node, region.target, result.nodes);
    if (is_constant || node.op->is_instruction()) {
      result.nodes.push_back(std::move(node));
      continue;
    }
    const bool is_movable = region.target && classify(define(node)) != FusionClass::Opaque;
    const std::vector<BuiltKernel> versions =
        build_versions(std::make_shared<const Region>(std::move(region)));
    for (const BuiltKernel& version : versions)
      result.nodes.insert(result.nodes.end(), version.constants.begin(), version.constants.end());
    const size_t first = result.nodes.size();
    if (versions.size() > 1) {
      add_versions(versions, result.nodes);
    } else {
      result.nodes.push_back(versions.front().node);
    }
    if (is_movable) concats.offer(result.nodes, first);
  }
  return keep_tensors(function, std::move(result));
}

}  // namespace

graph::Function legalize_plainly(const graph::Function& function) {
  std::vector<Region> regions;
  for (const Node& node : function.nodes) regions.push_back({.chains = {{node}}});
  return legalize_regions(function, std::move(regions), {});
}

graph::Function legalize(const graph::Function& function, const Target& target,
                         const graph::ValueSet* constants) {
  const graph::ValueSet none;
  const graph::ValueSet& folded = constants != nullptr ? *constants : none;
  std::vector<Region> regions = find_regions(function, std::make_shared<const Target>(target), folded);
  for (Region& region : regions) {
    if (constants == nullptr) region.constants.clear();
  }
  return legalize_regions(function, std::move(regions), folded);
}

}  // namespace ingot::plan
