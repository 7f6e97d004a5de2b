// From bytes to Protobuf messages, and what to say of bytes that are none.

#include "frontend/onnx/protos.h"
#include "runtime/io/foreign_file.h"

namespace ingot::frontend {
namespace {

/// Protobuf reads messages 100 deep. Each subgraph takes three levels, and the shape of its input five more.
constexpr int kDeepestSubgraph = 31;

/// How many subgraphs deep a parse was when it failed. It leaves those as the last of everything.
int depth_at_failure(const onnx::ModelProto& model) {
  int depth = 0;
  for (const onnx::GraphProto* graph = &model.graph(); graph->node_size() > 0; ++depth) {
    const auto& attributes = graph->node().rbegin()->attribute();
    if (attributes.empty() || !attributes.rbegin()->has_g()) break;
    graph = &attributes.rbegin()->g();
  }
  return depth;
}

std::string describe_failure(std::string_view contents, const onnx::ModelProto& partial) {
  if (const std::optional<std::string> kind = runtime::describe_foreign_file(contents)) return *kind;
  if (contents.size() > kLongestMessage)
    return "it is past Protobuf's limit of 2 GB: save it with external data";
  if (depth_at_failure(partial) > kDeepestSubgraph)
    return fmt::format("its subgraphs are nested more than {} deep, past Protobuf's limit", kDeepestSubgraph);
  // A model starts with its IR version.
  return contents[0] == '\x08' ? "it is cut short or damaged" : "it does not start as one does";
}

}  // namespace

bool parse(std::span<const std::byte> bytes, google::protobuf::MessageLite& message) {
  return bytes.size() <= kLongestMessage &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

std::shared_ptr<const onnx::ModelProto> parse_model(std::span<const std::byte> bytes,
                                                    const std::string* path) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  // The opsets come after the graph, so a file that stops between two fields lacks them.
  if (!parse(bytes, *proto) || !proto->has_graph() ||
      (proto->opset_import().empty() && proto->ir_version() >= 3)) {
    throw Error("{} is not an ONNX model: {}", path != nullptr ? '"' + *path + '"' : "the data",
                describe_failure({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, *proto));
  }
  return proto;
}

}  // namespace ingot::frontend
