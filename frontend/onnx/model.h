#pragma once

// An ONNX model as plain structs. The rest of the frontend reads these, which keeps Protobuf's slow headers
// inside this folder.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/core/tensor.h"

namespace ingot::frontend {

inline constexpr const char* kDefaultDomain = "ai.onnx";
/// The last version of the default domain whose meaning we know.
constexpr int kNewestOpset = 29;

struct OnnxType {
  /// A size, or a name, which is empty if the model gives neither.
  using Dimension = std::variant<int64_t, std::string>;

  /// Throws Error if the elements are not tensors of a dtype that we have.
  DType dtype() const;

  bool is_optional = false;
  bool is_sequence = false;
  /// ONNX's number for it. Zero if it is not declared, and for things that we have no tensors for.
  int element_type = 0;
  std::optional<std::vector<Dimension>> shape;
  /// For a map, or a sequence of them: ONNX's number for its keys. The elements are then its values.
  int key_type = 0;
};

/// Such as "f32[batch, 384]" or "sequence<i64[?]>".
std::string to_string(const OnnxType& type);

struct OnnxParameter {
  std::string name;
  OnnxType type;
};

/// Decodes a tensor of the model on first use, so one that nobody asks for costs nothing and raises no error.
using StoredTensor = std::function<Tensor()>;

/// In a function's body: the value of the function's attribute of this name.
struct AttributeReference {
  std::string name;
};

struct OnnxGraph;

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, StoredTensor, std::shared_ptr<const OnnxGraph>,
                               OnnxType, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct OnnxNode {
  /// Such as "Conv" or "com.microsoft.Gelu".
  std::string qualified_type() const { return domain == kDefaultDomain ? op_type : domain + "." + op_type; }

  /// Its first output's, if the model gives it none.
  std::string name;
  std::string domain;
  std::string op_type;
  /// Tells apart local functions of one name.
  std::string overload;
  /// An empty name is an omitted operand.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  /// Those of its outputs, as far as its graph declares them. They may be stale, so no import uses them.
  std::vector<OnnxType> declared_types;
};

struct OnnxGraph {
  /// Without the initializers that old exporters list here.
  std::vector<OnnxParameter> inputs;
  std::vector<OnnxParameter> outputs;
  std::vector<std::pair<std::string, StoredTensor>> initializers;
  /// Every node comes after those whose outputs it, or a subgraph of it, uses.
  std::vector<OnnxNode> nodes;
};

/// The version of each domain.
using Opsets = std::map<std::string, int>;
/// The version of a node's domain, or 0 if it is not among the imports.
int opset_of(const OnnxNode& node, const Opsets& opsets);

struct OnnxFunction {
  OnnxGraph body;
  /// Those that it declares, or that its body refers to.
  std::vector<std::string> attribute_names;
  Attributes defaults;
  Opsets opsets;
};

struct OnnxModel {
  /// The local function that the node calls, or null.
  const OnnxFunction* function_for(const OnnxNode& node) const;

  std::string producer;
  Opsets opsets;
  OnnxGraph graph;
  /// By qualified type and overload.
  std::map<std::pair<std::string, std::string>, OnnxFunction> functions;
};

/// These throw an Error that says what the bytes are instead, where that can be told.
OnnxModel load_model(const std::string& path);
OnnxModel load_model(std::span<const std::byte> bytes);

/// The graphs among a node's attributes.
std::vector<const OnnxGraph*> subgraphs_of(const OnnxNode& node);
/// The names that a node reads, with those that its subgraphs take from around them.
std::vector<std::string_view> names_read(const OnnxNode& node);
/// Puts the nodes in an order that `OnnxGraph` allows, moving as few as it can. Throws Error for a cycle.
void sort_nodes(OnnxGraph& graph);

}  // namespace ingot::frontend
