#include "driver/preview.h"

#include <unordered_set>

#include "graph/legalize/legalize.h"
#include "tir/database/record.h"

namespace ingot::driver {
namespace {

/// Passes may look into a small constant. The memory of a large one is never touched.
std::vector<Tensor> placeholders_for(const graph::Function& constants) {
  constexpr size_t kSmallBytes = 4096;
  std::vector<Tensor> tensors;
  for (const graph::Result& result : constants.results) {
    const Tensor tensor =
        Tensor::empty(result.value.dtype(), graph::static_shape(result.value.shape()).value());
    tensors.push_back(tensor.bytes() > kSmallBytes ? tensor : Tensor::zeros(tensor.dtype(), tensor.shape()));
  }
  return tensors;
}

}  // namespace

std::vector<PreviewedKernel> preview_kernels(graph::Function function, const tir::Target& target,
                                             graph::NodeKnobs& knobs) {
  // Every pass hands origins on, so positions that pose as origins come out at the kernels.
  for (size_t i = 0; i < function.nodes.size(); ++i) function.nodes[i].origins = {{std::to_string(i)}};
  const graph::Function selected =
      graph::eliminate_common_subexpressions(graph::select_algorithms_with(function, target, knobs));
  graph::Cost allowance = graph::kFoldingAllowance;
  const graph::Function legal = graph::legalize(
      graph::fold_constants(graph::skip_rounding(selected, target), placeholders_for, allowance), true);

  std::vector<PreviewedKernel> kernels;
  for (const graph::Node& node : legal.nodes) {
    const auto* call = node.as<graph::CallKernel>();
    if (call == nullptr || call->is_scheduled) continue;
    PreviewedKernel& kernel = kernels.emplace_back(PreviewedKernel{node, tir::hash_of(call->kernel)});
    for (const graph::Origin& origin : node.origins) kernel.sources.push_back(std::stoul(origin.name));
  }
  // A node may also leave a kernel that packs an operand, which comes earlier.
  std::unordered_set<size_t> claimed;
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
    for (const size_t source : kernel->sources) {
      for (const graph::Value& output : function.nodes[source].outputs) {
        const auto found = knobs.find(output);
        if (found != knobs.end() && !found->second.asked().empty() && claimed.insert(source).second)
          kernel->choices.push_back(output);
      }
    }
  }
  return kernels;
}

}  // namespace ingot::driver
