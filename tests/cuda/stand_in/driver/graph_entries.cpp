// The driver API's graphs. The entry that adds a kind of node is beside the one that queues the same work.

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "tests/cuda/stand_in/driver/graph.h"

namespace ingot::stand_in {
namespace {

struct Node {
  Work work;
  std::set<const Node*> dependencies;
};

struct Graph : Object {
  /// A node's handle is its address.
  std::deque<Node> nodes;
  std::set<Handle> handles;
};

struct InstantiatedGraph : Object {
  std::vector<Work> work;
};

/// The latest node that is ready goes first, so that a missing dependency gives a wrong result.
std::vector<Work> put_in_order(const Graph& graph) {
  std::vector<Work> work;
  std::set<const Node*> placed;
  const std::function<void(const Node&)> place = [&](const Node& node) {
    if (!placed.insert(&node).second) return;
    for (const Node* dependency : node.dependencies) place(*dependency);
    work.push_back(node.work);
  };
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), place);
  return work;
}

}  // namespace

Handle add_node(Driver& driver, Handle handle, std::span<const Handle> dependencies, Work work) {
  Graph& graph = *driver.find<Graph>(handle);
  Node node{std::move(work)};
  for (Handle dependency : dependencies) {
    if (!graph.handles.contains(dependency) ||
        !node.dependencies.insert(static_cast<Node*>(dependency)).second)
      stop(Status::InvalidValue, "a dependency is given twice, or is no node of the graph");
  }
  return *graph.handles.insert(&graph.nodes.emplace_back(std::move(node))).first;
}

STAND_IN_ENTRY Status cuGraphCreate(Handle* handle, unsigned flags) {
  return enter_context(__func__, [&](Driver& driver) {
    if (flags != 0) stop(Status::InvalidValue, "the flags must be 0");
    *handle = driver.add(std::make_shared<Graph>());
  });
}

STAND_IN_ENTRY Status cuStreamBeginCapture_v2(Handle handle, int mode) {
  return enter_context(__func__, [&](Driver& driver) {
    constexpr int kRelaxed = 2;
    if (is_legacy(handle)) stop(Status::CaptureUnsupported, "the legacy stream cannot be captured");
    Stream& stream = *driver.find<Stream>(handle);
    if (stream.capture) stop(Status::IllegalState, "the stream is already being captured");
    stream.capture = Stream::Capture();
    if (mode != kRelaxed) stream.capture->thread = std::this_thread::get_id();
  });
}

STAND_IN_ENTRY Status cuStreamEndCapture(Handle stream, Handle* handle) {
  return enter_context(__func__, [&](Driver& driver) {
    *handle = nullptr;
    std::optional<Stream::Capture> capture =
        std::exchange(driver.find<Stream>(stream)->capture, std::nullopt);
    if (!capture) stop(Status::IllegalState, "the stream is not being captured");
    if (capture->is_invalidated) stop(Status::CaptureInvalidated, "an earlier error spoilt the capture");
    *handle = driver.add(std::make_shared<Graph>());
    std::vector<Handle> previous;
    for (Work& work : capture->work) previous = {add_node(driver, *handle, previous, std::move(work))};
  });
}

STAND_IN_ENTRY Status cuGraphInstantiateWithFlags(Handle* handle, Handle graph, unsigned long long) {
  return enter_context(__func__, [&](Driver& driver) {
    const auto instance = std::make_shared<InstantiatedGraph>();
    instance->work = put_in_order(*driver.find<Graph>(graph));
    *handle = driver.add(instance);
  });
}

STAND_IN_ENTRY Status cuGraphLaunch(Handle graph, Handle stream) {
  return enter_context(__func__, [&](Driver& driver) {
    for (const Work& work : driver.find<InstantiatedGraph>(graph)->work) driver.enqueue(stream, work);
  });
}

STAND_IN_ENTRY Status cuGraphDestroy(Handle graph) { return destroy_object<Graph>(__func__, graph); }
STAND_IN_ENTRY Status cuGraphExecDestroy(Handle graph) {
  return destroy_object<InstantiatedGraph>(__func__, graph);
}

}  // namespace ingot::stand_in
