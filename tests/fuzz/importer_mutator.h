#pragma once

// Most changes to a model's bytes make Protobuf refuse it. These change its nodes, attributes, types and
// constants instead, and so reach the converters.

#include <onnx/defs/schema.h>

#include <limits>

#include "frontend/onnx/element_types.h"
#include "frontend/onnx/protos.h"
#include "frontend/operators/operators.h"
#include "tests/support/dice.h"

namespace ingot::test {

class ModelMutator {
 public:
  ModelMutator(onnx::ModelProto& model, Dice& dice) : model_(model), dice_(dice) {
    collect(*model.mutable_graph());
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      names_.insert(names_.end(), function.input().begin(), function.input().end());
      for (onnx::NodeProto& node : *function.mutable_node()) collect(node);
    }
  }

  /// Makes one change.
  void mutate() {
    onnx::GraphProto& graph = dice_.one_in(4) ? *dice_.pick(graphs_) : *model_.mutable_graph();
    const int choice = dice_.between(0, 19);
    if (choice < 5 && graph.input_size() > 0) return mutate(*any_of(graph.mutable_input()));
    if (choice < 7 && graph.input_size() > 0) return make_constant(*any_of(graph.mutable_input()), graph);
    if (choice < 10 && graph.initializer_size() > 0) return mutate(*any_of(graph.mutable_initializer()));
    if (choice == 10 && graph.initializer_size() > 0) return make_last_constant_an_input(graph);
    if (choice == 11 && model_.opset_import_size() > 0)
      return any_of(model_.mutable_opset_import())->set_version(dice_.between(1, 27));
    if (choice == 12 && graph.output_size() > 0) return any_of(graph.mutable_output())->set_name(name());
    if (choice == 13 || nodes_.empty()) return add_node(graph);
    mutate(*dice_.pick(nodes_));
  }

 private:
  void collect(onnx::GraphProto& graph) {
    graphs_.push_back(&graph);
    for (const auto& input : graph.input()) names_.push_back(input.name());
    for (const auto& tensor : graph.initializer()) names_.push_back(tensor.name());
    for (onnx::NodeProto& node : *graph.mutable_node()) collect(node);
  }

  void collect(onnx::NodeProto& node) {
    nodes_.push_back(&node);
    names_.insert(names_.end(), node.output().begin(), node.output().end());
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) collect(*attribute.mutable_g());
    }
  }

  template <typename Item>
  Item* any_of(google::protobuf::RepeatedPtrField<Item>* items) {
    return items->Mutable(dice_.between(0, items->size() - 1));
  }

  /// Adds an item to a list, drops one, or replaces one.
  template <typename List, typename Item>
  void mutate_list(List* list, Item item) {
    if (list->empty() || dice_.one_in(4)) return list->Add(std::move(item));
    if (dice_.one_in(4)) return list->RemoveLast();
    *list->Mutable(dice_.between(0, list->size() - 1)) = std::move(item);
  }

  std::string name() { return dice_.pick(names_); }
  std::string new_name() { return "v" + std::to_string(dice_.between(0, 99999)); }
  int element_type() { return dice_.one_in(2) ? dice_.pick<int>({1, 7, 9}) : dice_.between(1, 26); }

  int64_t integer() {
    if (!dice_.one_in(4)) return dice_.between(-2, 5);
    const int64_t power = int64_t{1} << dice_.pick<int>({5, 10, 16, 30, 31, 32, 47, 48, 62});
    return dice_.pick<int64_t>({power, power - 1, -power, INT64_MAX, INT64_MIN});
  }

  float number() {
    using Limits = std::numeric_limits<float>;
    return dice_.pick<float>({0, 0.5, -1.5, 1e-30F, 1e30F, Limits::infinity(), Limits::quiet_NaN(),
                              static_cast<float>(integer())});
  }

  void mutate(onnx::ValueInfoProto& input) {
    onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
    if (dice_.one_in(4)) return type.set_elem_type(element_type());
    onnx::TensorShapeProto::Dimension dimension;
    dimension.set_dim_value(integer());
    if (dice_.one_in(4)) dimension.set_dim_param(dice_.pick<std::string>({"N", "L", ""}));
    mutate_list(type.mutable_shape()->mutable_dim(), dimension);
  }

  /// Fills a tensor that is small enough, and keeps its name.
  void fill(onnx::TensorProto& proto, int type, const std::vector<int64_t>& shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= extent < 0 ? 1e9 : std::max(static_cast<double>(extent), 1.0);
    if (count > 256 || type < 1 || type > 26 || type == 14 || type == 15) return;
    const Tensor tensor = Tensor::empty(frontend::dtype_from_onnx(type), shape);
    for (int64_t i = 0; i < tensor.size(); ++i) set_element(tensor, i);
    replace(proto, tensor);
  }

  void set_element(const Tensor& tensor, int64_t position) {
    if (tensor.dtype() == DType::String) return;  // Its elements are addresses.
    void* element = static_cast<std::byte*>(tensor.data()) + position * size_of(tensor.dtype());
    if (is_float(tensor.dtype())) return store_number(tensor.dtype(), element, number());
    store_integer(tensor.dtype(), element, integer());
  }

  static void replace(onnx::TensorProto& proto, const Tensor& tensor) {
    onnx::TensorProto encoded = frontend::encode_tensor(tensor);
    encoded.set_name(proto.name());
    proto = std::move(encoded);
  }

  void mutate(onnx::TensorProto& proto) {
    if (dice_.one_in(3)) {
      google::protobuf::RepeatedField<int64_t> shape = proto.dims();
      if (dice_.one_in(2)) mutate_list(&shape, int64_t{dice_.between(0, 5)});
      return fill(proto, dice_.one_in(3) ? element_type() : proto.data_type(), {shape.begin(), shape.end()});
    }
    try {
      const Tensor tensor = frontend::decode_tensor(proto, {}).clone();
      if (tensor.size() > 0) set_element(tensor, dice_.between(0, static_cast<int>(tensor.size()) - 1));
      replace(proto, tensor);
    } catch (const Error&) {  // A change to its bytes has spoilt it.
      fill(proto, element_type(), {});
    }
  }

  void make_constant(const onnx::ValueInfoProto& input, onnx::GraphProto& graph) {
    std::vector<int64_t> shape;
    for (const auto& dimension : input.type().tensor_type().shape().dim())
      shape.push_back(dimension.has_dim_value() ? dimension.dim_value() : 2);
    onnx::TensorProto proto;
    proto.set_name(input.name());
    fill(proto, input.type().tensor_type().elem_type(), shape);
    if (proto.has_data_type()) *graph.add_initializer() = std::move(proto);
  }

  void make_last_constant_an_input(onnx::GraphProto& graph) {
    const onnx::TensorProto& proto = *graph.initializer().rbegin();
    onnx::ValueInfoProto& input = *model_.mutable_graph()->add_input();
    input.set_name(proto.name());
    onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(proto.data_type());
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const int64_t extent : proto.dims()) shape.add_dim()->set_dim_value(extent);
    graph.mutable_initializer()->RemoveLast();
  }

  void choose_operator(onnx::NodeProto& node) {
    const auto& table = frontend::converters();
    const std::string& full =
        std::next(table.begin(), dice_.between(0, static_cast<int>(table.size()) - 1))->first;
    const size_t dot = full.rfind('.');
    node.set_domain(dot == std::string::npos ? "" : full.substr(0, dot));
    node.set_op_type(full.substr(dot + 1));
  }

  void add_node(onnx::GraphProto& graph) {
    onnx::NodeProto& node = *graph.add_node();
    choose_operator(node);
    for (int count = dice_.between(1, 3); count > 0; --count) node.add_input(name());
    node.add_output(new_name());
    for (int count = dice_.between(0, 2); count > 0; --count) add_attribute(node);
  }

  /// One that the standard has for the operator. The seeds bring those of other domains.
  void add_attribute(onnx::NodeProto& node) {
    const onnx::OpSchema* schema =
        onnx::OpSchemaRegistry::Schema(node.op_type(), dice_.between(1, 27), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    const auto& known = schema->attributes();
    const auto& chosen =
        std::next(known.begin(), dice_.between(0, static_cast<int>(known.size()) - 1))->second;
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(chosen.name);
    attribute.set_type(chosen.type);
    mutate(attribute, node.domain());
  }

  void mutate(onnx::AttributeProto& attribute, const std::string& domain) {
    static const std::vector<std::string> words{
        "SAME_UPPER", "SAME_LOWER",  "VALID",  "reflect",    "edge",          "wrap",
        "nearest",    "linear",      "cubic",  "asymmetric", "align_corners", "tf_crop_and_resize",
        "not_larger", "not_smaller", "border", "reflection", "add",           "mul",
        "max",        "none",        "sum",    "reverse",    "bidirectional", "circular",
        "CRD",        "Affine",      "ii->i",  "...i,...i",  "ij,jk,kl->li"};
    static const std::vector<std::string> ml_words{
        "LEAF",       "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",   "BRANCH_GT", "BRANCH_EQ",
        "BRANCH_NEQ", "AVERAGE",    "MIN",       "MAX",          "L1",        "RBF",
        "POLY",       "SIGMOID",    "SOFTMAX",   "SOFTMAX_ZERO", "LOGISTIC",  "PROBIT"};
    const auto word = [&] { return dice_.pick(domain == "ai.onnx.ml" ? ml_words : words); };
    switch (attribute.type()) {
      case onnx::AttributeProto::INT: return attribute.set_i(dice_.one_in(6) ? element_type() : integer());
      case onnx::AttributeProto::FLOAT: return attribute.set_f(number());
      case onnx::AttributeProto::STRING: return attribute.set_s(word());
      case onnx::AttributeProto::INTS: return mutate_list(attribute.mutable_ints(), integer());
      case onnx::AttributeProto::FLOATS: return mutate_list(attribute.mutable_floats(), number());
      case onnx::AttributeProto::STRINGS: return mutate_list(attribute.mutable_strings(), word());
      case onnx::AttributeProto::TENSOR: return mutate(*attribute.mutable_t());
      default: break;
    }
  }

  void mutate(onnx::NodeProto& node) {
    const int choice = dice_.between(0, 9);
    if (choice == 0) return choose_operator(node);
    if (choice == 1) return mutate_list(node.mutable_output(), dice_.one_in(3) ? std::string() : new_name());
    if (choice < 5) return mutate_list(node.mutable_input(), name());
    if (choice < 7 || node.attribute_size() == 0) return add_attribute(node);
    if (dice_.one_in(8)) return node.mutable_attribute()->RemoveLast();
    mutate(*any_of(node.mutable_attribute()), node.domain());
  }

  onnx::ModelProto& model_;
  Dice& dice_;
  std::vector<onnx::GraphProto*> graphs_;
  std::vector<onnx::NodeProto*> nodes_;
  /// The empty one omits an input.
  std::vector<std::string> names_{""};
};

}  // namespace ingot::test
