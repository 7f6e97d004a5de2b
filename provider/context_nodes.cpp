#include "provider/context_nodes.h"

#include <limits>

#include "codegen/digest.h"
#include "frontend/onnx/element_types.h"
#include "frontend/onnx/storage.h"
#include "provider/graph_reader.h"
#include "runtime/io/atomic_file.h"

namespace ingot::provider {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDomain = "com.microsoft";
constexpr const char* kOperator = "EPContext";

template <typename Value>
Value attribute_of(Ort::ConstNode node, const std::string& name, Value otherwise) {
  Ort::ConstOpAttr attribute(nullptr);
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    Ort::ThrowOnError(attribute.GetValue(otherwise));
  return otherwise;
}

/// Returns the file's name. That follows from its contents, so no other model loses a file that it names.
std::string write_beside(const fs::path& model, const Settings& settings, const std::string& artifact) {
  fs::path path = settings.context_path;
  if (path.empty() && !model.empty()) path = model.parent_path() / (model.stem().string() + "_ctx.onnx");
  if (path.empty())
    throw Error("an EPContext model with no path must embed its artifacts: set ep.context_embed_mode");
  const std::string digest = codegen::digest(std::as_bytes(std::span(artifact)));
  const std::string name = fmt::format("{}_{:.16}.ingot", path.stem().string(), digest);
  runtime::write_file(path.parent_path() / name, artifact);
  return name;
}

Executable load_artifact(Ort::ConstNode node, const fs::path& model, const Settings& settings) {
  const auto context = attribute_of<std::string>(node, "ep_cache_context", "");
  if (attribute_of<int64_t>(node, "embed_mode", 1) != 0)
    return load_from_memory(std::as_bytes(std::span(context)));
  const fs::path& path = model.empty() ? settings.context_path : model;
  if (path.empty()) {
    throw Error(
        R"(its artifact is in the file "{}", so give the model by its path, or set ep.context_file_path)",
        context);
  }
  return load(frontend::find_data_file(path, context));
}

}  // namespace

bool is_context_node(Ort::ConstNode node) {
  return node.GetOperatorType() == kOperator && node.GetDomain() == kDomain &&
         attribute_of<std::string>(node, "source", "") == kProviderName;
}

Ort::Node write_context_node(Ort::ConstNode fused, const Executable& executable, const fs::path& model,
                             const Settings& settings) {
  std::string context = executable.to_bytes();
  if (!settings.embeds_context) context = write_beside(model, settings, context);
  if (context.size() > std::numeric_limits<int>::max())
    throw Error("an artifact of over 2 GB cannot be embedded: set ep.context_embed_mode to 0");
  const std::string name = settings.context_node_prefix + fused.GetName();
  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* key, const std::string& text) {
    attributes.emplace_back(key, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const int64_t embed_mode = settings.embeds_context ? 1 : 0;
  attributes.emplace_back("embed_mode", &embed_mode, 1, ORT_OP_ATTR_INT);
  add_text("ep_cache_context", context);
  add_text("source", kProviderName);
  add_text("ep_sdk_version", INGOT_VERSION);
  add_text("hardware_architecture", settings.compile.target);
  add_text("partition_name", name);
  const vm::Signature& signature = executable.signature();
  return {kOperator, kDomain, name, names_of(signature.inputs), names_of(signature.outputs), attributes};
}

Executable read_context_node(Ort::ConstNode node, const fs::path& model, const Settings& settings) {
  try {
    if (!settings.trusts_context) {
      throw Error(
          "it holds machine code, which runs only if the program names {} among its providers, or sets the "
          "option trust_context",
          kProviderName);
    }
    const Executable executable = load_artifact(node, model, settings);
    const vm::Signature& signature = executable.signature();
    const std::vector<Ort::ConstValueInfo> outputs = node.GetOutputs();
    const auto fits = [](const vm::Parameter& parameter, Ort::ConstValueInfo value) {
      return value != nullptr && value.TypeInfo().GetONNXType() == ONNX_TYPE_TENSOR &&
             value.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType() ==
                 frontend::element_type_of(parameter.dtype);
    };
    if (!std::ranges::equal(signature.inputs, node.GetInputs(), fits) ||
        !std::ranges::equal(signature.outputs, outputs, fits))
      throw Error("its artifact has other inputs or outputs than the node");
    return executable;
  } catch (const Error& error) {
    throw Error(R"(node "{}" (EPContext): {})", node.GetName(), error.what());
  }
}

}  // namespace ingot::provider
