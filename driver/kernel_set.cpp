#include "driver/kernel_set.h"

#include <algorithm>
#include <cctype>

#include "graph/ir/control_flow.h"
#include "tir/text/printer.h"

namespace ingot::driver {

void KernelSet::add(const graph::Function& function) {
  for (const graph::Node& node : function.nodes) {
    if (const auto* flow = node.as<graph::ControlFlow>()) {
      for (const graph::Function& body : flow->bodies) add(body);
    }
    const auto* call = node.as<graph::CallKernel>();
    if (call == nullptr) continue;
    const auto [known, is_new] = by_text_.try_emplace(
        (call->is_scheduled ? "scheduled " : "") + tir::to_string(call->kernel), kernels_.size());
    by_call_[call] = known->second;
    if (!is_new) continue;
    // The name becomes a symbol and a file's name. The number also keeps it apart from the C library's.
    std::string& name = kernels_.emplace_back(Kernel{call->kernel, {node.op, call}}).program.name;
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    name += fmt::format("_{}", known->second);
  }
}

}  // namespace ingot::driver
