#pragma once

#include "runtime/cuda/context.h"

namespace ingot::runtime::cuda {

/// Makes a CUDA graph in which each node follows the one before.
///
/// It adds the nodes itself. Capturing a stream would be shorter, but while that lasts no thread of the
/// process may wait for the whole GPU: the wait fails, and so does the capture.
class GraphBuilder {
 public:
  /// The context must be current for as long as this is used.
  explicit GraphBuilder(Context& context);

  /// The arguments are copied.
  void add_launch(const Launch& launch);
  void add_copy(void* destination, const void* source, size_t bytes);

  std::shared_ptr<GraphExecHandle> instantiate();

 private:
  template <typename AddNode, typename... Details>
  void append(const AddNode& add_node, Details... details);

  Context& context_;
  const Driver& driver_;
  std::shared_ptr<GraphHandle> graph_;
  NodeHandle* last_ = nullptr;
};

}  // namespace ingot::runtime::cuda
