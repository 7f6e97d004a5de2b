#include "frontend/importer.h"

#include <algorithm>

#include "frontend/call.h"
#include "frontend/limits.h"
#include "frontend/onnx/element_types.h"
#include "frontend/onnx/schemas.h"
#include "frontend/operators/custom.h"
#include "frontend/operators/operand_kinds.h"
#include "frontend/operators/operators.h"
#include "frontend/ranks/any_length.h"
#include "frontend/ranks/specialize.h"
#include "frontend/survey.h"
#include "graph/ir/onnx_tensor.h"
#include "tir/text/printer.h"

namespace ingot::frontend {
namespace {

/// A body may be converted several times: a loop's until its shapes settle, and that of a SequenceMap for
/// each item. Nested bodies multiply that, which no count of the nodes shows beforehand.
size_t most_conversions(size_t nodes) { return std::min(10'000 + 100 * nodes, 4 * kMostNodes); }

/// An Error or a Refusal that already names its node.
template <typename Kind>
class Named : public Kind {
  using Kind::Kind;
};

/// Counts one level of nesting while it lives.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(depth) { check_nesting(++depth_); }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

/// What is shared by all the graphs of one function body, or of the main graph.
struct Frame {
  Opsets opsets;
  /// Those of the function's call.
  Attributes attributes;
  /// Goes before the names of nodes, to tell one call of a local function from another.
  std::string prefix;
  /// In one of the standard's functions, whose nodes the user has never seen, the call takes all the blame.
  bool is_standard = false;
};

/// Converts one graph, or one of its nodes, in a scope.
class GraphImporter {
 public:
  /// What all the graphs of a model share.
  struct Totals {
    const ImportOptions& options;
    const CarryOn& carry_on;
    size_t conversions_left = 0;
    uint32_t tensors = 0;
    int depth = 0;
  };

  GraphImporter(Scope& scope, const OnnxModel& model, const Frame& frame, Totals& totals)
      : scope_(scope), builder_(scope.builder), model_(model), frame_(frame), totals_(totals) {}

  std::vector<Datum> run(const OnnxGraph& graph, std::vector<Datum> inputs) {
    if (inputs.size() != graph.inputs.size()) {
      throw Refusal("its body takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
    }
    const Nesting nesting(totals_.depth);
    for (size_t i = 0; i < inputs.size(); ++i) scope_.names[graph.inputs[i].name] = std::move(inputs[i]);
    for (const auto& [name, tensor] : graph.initializers) add_initializer(name, tensor);
    convert_nodes(graph, scope_, [&](const OnnxNode& node, Scope& scope) {
      GraphImporter(scope, model_, frame_, totals_).add_node(node);
    });
    std::vector<Datum> outputs;
    for (const OnnxParameter& output : graph.outputs) {
      // A function need not compute the outputs that its call leaves out.
      const bool may_lack =
          frame_.is_standard && scope_.outer == nullptr && !scope_.names.contains(output.name);
      outputs.push_back(may_lack ? Datum() : find(output.name));
      if (scope_.outer != nullptr && !outputs.back())
        throw Refusal(R"(its body gives "{}", which is an omitted input)", output.name);
      if (scope_.outer != nullptr && outputs.back().keys)
        throw Refusal(R"(its body gives "{}", which holds a map)", output.name);
    }
    return outputs;
  }

 private:
  const Datum& find(const std::string& name) const {
    if (const Datum* datum = scope_.find(name)) return *datum;
    throw Refusal(R"("{}" is neither an input, an initializer nor the output of a node)", name);
  }

  void add_initializer(const std::string& name, const StoredTensor& tensor) {
    try {
      scope_.names[name] = graph::constant(tensor(), name);
    } catch (const Error& error) {
      throw Refusal(R"(initializer "{}": {})", name, error.what());
    }
  }

  void add_node(const OnnxNode& node) {
    if (!frame_.is_standard && totals_.conversions_left == 0)
      throw Refusal("its nested bodies would have to be converted too many times");
    if (!frame_.is_standard) --totals_.conversions_left;
    Call call{.builder = builder_,
              .node = node,
              .opset = opset_of(node, frame_.opsets),
              .attributes = resolve_attributes(node),
              .import_subgraph = std::bind_front(&GraphImporter::import_subgraph, this)};
    const graph::Origin origin{frame_.prefix + node.name, node.op_type, call.opset};
    if (!frame_.is_standard) builder_.set_origins({origin});
    try {
      for (const std::string& name : node.inputs)
        call.operands.push_back(name.empty() ? Datum() : find(name));
      name_outputs(call, convert_for_any_length(call, [&](const Call& version) {
                     std::vector<Datum> results = convert(version);
                     refuse_unread(version);
                     return results;
                   }));
      if (!frame_.is_standard) report(call, origin);
    } catch (const Named<Refusal>&) {
      throw;
    } catch (const Named<Error>&) {
      throw;
    } catch (const Error& error) {
      if (frame_.is_standard) throw;
      if (!totals_.carry_on) {
        const std::string message = fmt::format("{}: {}{}", to_string(origin), error.what(), describe(call));
        if (dynamic_cast<const Refusal*>(&error) != nullptr) throw Named<Refusal>(message);
        throw Named<Error>(message);
      }
      const std::vector<Datum> stand_ins = totals_.carry_on(call, frame_.prefix, error);
      for (size_t i = 0; i < stand_ins.size(); ++i) {
        if (stand_ins[i]) scope_.names[node.outputs[i]] = stand_ins[i];
      }
    }
    if (totals_.options.on_value && totals_.depth == 1) report_types(node);
  }

  void report_types(const OnnxNode& node) const {
    for (const std::string& name : node.outputs) {
      const Datum* datum = scope_.find(name);
      if (datum == nullptr || !datum->tensor || !datum->cases.empty()) continue;
      OnnxType type = onnx_type_of(*datum);
      for (size_t axis = 0; axis < type.shape->size(); ++axis) {
        const Expr& extent = datum->tensor.shape()[axis];
        if (!extent.is_integer()) (*type.shape)[axis] = tir::to_string(extent);
      }
      totals_.options.on_value(name, type);
    }
  }

  std::vector<Datum> import_subgraph(Builder& builder, const OnnxGraph& graph, std::vector<Datum> inputs) {
    const graph::Origins origins = builder_.origins();
    builder.set_origins(origins);
    Scope scope{builder, &scope_};
    auto outputs = GraphImporter(scope, model_, frame_, totals_).run(graph, std::move(inputs));
    builder.set_origins(origins);
    return outputs;
  }

  /// Tells those who follow the user's nodes and tensors what was made of these.
  void report(const Call& call, const graph::Origin& origin) {
    bool is_constant = true;
    for (const std::string& name : call.node.outputs) {
      if (name.empty()) continue;
      const Value& value = find(name).tensor;
      is_constant = is_constant && value && value->is_constant;
      if (value && find(name).cases.empty() && totals_.options.track_tensors)
        builder_.track(value, {totals_.tensors++, frame_.prefix + name, origin, value.shape()});
    }
    if (!totals_.options.on_node) return;
    const bool has_body = model_.function_for(call.node) != nullptr || !subgraphs_of(call.node).empty();
    totals_.options.on_node(origin, has_body      ? NodeOutcome::Inlined
                                    : is_constant ? NodeOutcome::Constant
                                                  : NodeOutcome::Converted);
    report_subgraphs(call.node);
  }

  void report_subgraphs(const OnnxNode& parent) const {
    for (const OnnxGraph* subgraph : subgraphs_of(parent)) {
      for (const OnnxNode& node : subgraph->nodes) {
        totals_.options.on_node({frame_.prefix + node.name, node.op_type}, NodeOutcome::Unreached);
        report_subgraphs(node);
      }
    }
  }

  Attributes resolve_attributes(const OnnxNode& node) const {
    Attributes resolved;
    for (const auto& [name, attribute] : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&attribute);
      if (reference == nullptr) {
        resolved[name] = attribute;
      } else if (const auto found = frame_.attributes.find(reference->name);
                 found != frame_.attributes.end()) {
        resolved[name] = found->second;
      }
    }
    return resolved;
  }

  std::vector<Datum> convert(const Call& call) {
    const OnnxNode& node = call.node;
    if (const OnnxFunction* function = model_.function_for(node)) return expand(call, *function, false);
    if (node.domain == kDefaultDomain && (call.opset < 1 || call.opset > kNewestOpset))
      throw Refusal("its meaning is unknown, as no opset of its domain from 1 to {} is imported",
                    kNewestOpset);
    if (const Converter converter = find_converter(node.qualified_type())) {
      check_operand_kinds(call);
      return converter(call).data;
    }
    if (is_custom(node.qualified_type()) && !has_standard_function(node, call.opset))
      return convert_custom(call).data;
    if (!has_standard_function(node, call.opset)) throw Refusal("{} is not supported", node.qualified_type());
    std::vector<OnnxType> types;
    for (const Datum& operand : call.operands) types.push_back(onnx_type_of(operand));
    return expand(call, standard_function(node, call.opset, call.attributes, types), true);
  }

  std::vector<Datum> expand(const Call& call, const OnnxFunction& function, bool is_standard) {
    Frame frame{function.opsets, call.attributes, frame_.prefix + call.node.name + "/",
                is_standard || frame_.is_standard};
    frame.opsets.insert(frame_.opsets.begin(), frame_.opsets.end());
    frame.attributes.insert(function.defaults.begin(), function.defaults.end());
    call.read_attributes.insert(function.attribute_names.begin(), function.attribute_names.end());
    std::vector<Datum> inputs = call.data();
    inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
    Scope scope{call.builder};
    return GraphImporter(scope, model_, frame, totals_).run(function.body, std::move(inputs));
  }

  void name_outputs(const Call& call, std::vector<Datum> results) {
    for (size_t i = 0; i < call.output_count(); ++i) {
      if (!call.wants_output(i)) continue;
      const std::string& name = call.node.outputs[i];
      if (i >= results.size() || !results[i]) throw Error(R"(it has no output {} to give as "{}")", i, name);
      Datum& result = results[i];
      admit(result.tensor);
      if (result.sequence) {
        admit(result.sequence->elements);
        admit(result.sequence->shapes);
      }
      scope_.names[name] = std::move(result);
    }
  }

  /// Keeps a value within the limits that the converters of later nodes count on. It may be null.
  void admit(Value& value) {
    if (!value) return;
    check_rank(value.rank());
    graph::check_size(value.type());
    value = builder_.with_short_extents(value);
  }

  Scope& scope_;
  Builder& builder_;
  const OnnxModel& model_;
  const Frame& frame_;
  Totals& totals_;
};

}  // namespace

OnnxType onnx_type_of(const Datum& datum) {
  if (!datum.tensor) return {};
  OnnxType type{.element_type = element_type_of(datum.tensor.dtype())};
  type.shape.emplace();
  for (const Expr& extent : datum.tensor.shape()) {
    type.shape->push_back(extent.is_integer() ? OnnxType::Dimension(extent.integer()) : "");
  }
  return type;
}

std::vector<Datum> import_nodes(Builder& builder, const OnnxModel& model, std::vector<Datum> inputs,
                                const ImportOptions& options, const CarryOn& carry_on) {
  const Frame frame{model.opsets};
  GraphImporter::Totals totals{options, carry_on, most_conversions(count_expanded_nodes(model))};
  Scope scope{builder};
  return GraphImporter(scope, model, frame, totals).run(model.graph, std::move(inputs));
}

}  // namespace ingot::frontend
