#include "runtime/cuda/graph_builder.h"

namespace ingot::runtime::cuda {

GraphBuilder::GraphBuilder(Context& context)
    : context_(context),
      driver_(context.driver()),
      graph_(context.create(driver_.create_graph, driver_.destroy_graph, 0)) {}

template <typename AddNode, typename... Details>
void GraphBuilder::append(const AddNode& add_node, Details... details) {
  NodeHandle* const previous = last_;
  const bool is_first = previous == nullptr;
  add_node(&last_, graph_.get(), is_first ? nullptr : &previous, is_first ? 0 : 1, details...);
}

void GraphBuilder::add_launch(const Launch& launch) { append(driver_.add_launch_node, &launch); }

void GraphBuilder::add_copy(void* destination, const void* source, size_t bytes) {
  const Copy copy{.source = {.device = source}, .destination = {.device = destination}, .row_bytes = bytes};
  append(driver_.add_copy_node, &copy, context_.handle());
}

std::shared_ptr<GraphExecHandle> GraphBuilder::instantiate() {
  return context_.create(driver_.instantiate_graph, driver_.destroy_graph_exec, graph_.get(), 0);
}

}  // namespace ingot::runtime::cuda
