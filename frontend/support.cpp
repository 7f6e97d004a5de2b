#include "frontend/support.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "frontend/importer.h"
#include "frontend/onnx/schemas.h"
#include "frontend/signature.h"
#include "frontend/survey.h"

namespace ingot::frontend {
namespace {

/// What tells a node from the others, though names may repeat and a function may be called several times.
using NodeKey = std::tuple<std::string, std::string, std::vector<std::string>>;

NodeKey key_of(const OnnxNode& node, const std::string& prefix) {
  return {prefix + node.name, node.op_type, node.outputs};
}

bool is_usable(const OnnxType& type) { return type.element_type != 0 && (type.is_sequence || type.shape); }

/// Where a node is.
struct Place {
  Opsets opsets;
  std::string prefix;
  std::string outermost;
};

/// Imports a model that is known to fail, and notes each failure instead of stopping at it.
class DryRun {
 public:
  explicit DryRun(OnnxModel model) : model_(std::move(model)) {}

  Support run(const ImportOptions& options) {
    try {
      count_expanded_nodes(model_);
    } catch (const Error& error) {
      return {.faults = {error.what()}};  // Past the limits, even a walk over it may not end.
    }
    try {
      drop_faulty_initializers();
      std::vector<Datum> inputs = declare_usable_inputs(options);
      model_.graph.outputs.clear();
      import_nodes(builder_, model_, std::move(inputs), {.on_value = options.on_value},
                   std::bind_front(&DryRun::carry_on, this));
    } catch (const Error& error) {
      support_.faults.emplace_back(error.what());
    }
    gather(model_.graph, {.opsets = model_.opsets});
    return std::move(support_);
  }

 private:
  struct Failure {
    std::string reason;
    bool is_refusal;
  };

  /// Says whether `attempt` succeeds. If not, the value of this name is unknown from now on.
  bool succeeds(const std::string& name, const std::string& context, const std::function<void()>& attempt) {
    try {
      attempt();
      return true;
    } catch (const Error& error) {
      support_.faults.push_back(context + error.what());
      unknown_.insert(name);
      return false;
    }
  }

  void drop_faulty_initializers() {
    std::erase_if(model_.graph.initializers, [&](const auto& entry) {
      return !succeeds(entry.first, fmt::format(R"(initializer "{}": )", entry.first), entry.second);
    });
  }

  std::vector<Datum> declare_usable_inputs(ImportOptions options) {
    std::erase_if(model_.graph.inputs, [&](const OnnxParameter& input) {
      ImportOptions own;
      if (options.shapes.contains(input.name)) own.shapes[input.name] = options.shapes.at(input.name);
      Builder trial;
      if (succeeds(input.name, "", [&] { declare_inputs(trial, {.inputs = {input}}, own); })) return false;
      options.shapes.erase(input.name);
      return true;
    });
    return declare_inputs(builder_, model_.graph, options);
  }

  /// A value of unknown type that the node uses, or that a body of it gives. Empty if there is none.
  std::string unknown_operand(const OnnxNode& node, const std::string& prefix) const {
    std::vector<std::string> names;
    for (const std::string& name : node.inputs) names.push_back(prefix + name);
    for (const OnnxGraph* subgraph : subgraphs_of(node)) {
      for (const OnnxParameter& output : subgraph->outputs) names.push_back(prefix + output.name);
    }
    if (const OnnxFunction* function = model_.function_for(node)) {
      for (const OnnxParameter& output : function->body.outputs)
        names.push_back(prefix + node.name + "/" + output.name);
    }
    const auto found =
        std::ranges::find_if(names, [&](const std::string& name) { return unknown_.contains(name); });
    return found == names.end() ? "" : *found;
  }

  /// An input of the program, so that nothing is assumed of its elements. Null for a type that we lack.
  Datum stand_in(const OnnxType& type) {
    try {
      const OnnxParameter parameter{fmt::format("<refused {}>", stand_in_count_++), type};
      return declare_inputs(builder_, {.inputs = {parameter}}, {}).at(0);
    } catch (const Error&) {
      return {};  // The nodes that use it are reported as unchecked.
    }
  }

  std::vector<Datum> carry_on(const Call& call, const std::string& prefix, const Error& error) {
    const OnnxNode& node = call.node;
    const std::string operand = unknown_operand(node, prefix);
    const Failure failure{
        operand.empty() ? error.what() : fmt::format(R"(the type of "{}" is not known)", operand),
        operand.empty()};
    failures_.try_emplace(key_of(node, prefix), failure);

    const std::vector<OnnxType> inferred = inferred_types(call);
    std::vector<Datum> outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      // What a model declares may be stale, so it comes second.
      const bool is_inferred = i < inferred.size() && is_usable(inferred[i]);
      const bool is_declared = i < node.declared_types.size();
      outputs.push_back(stand_in(is_inferred   ? inferred[i]
                                 : is_declared ? node.declared_types[i]
                                               : OnnxType()));
      if (!outputs.back() && call.wants_output(i)) unknown_.insert(prefix + node.outputs[i]);
    }
    return outputs;
  }

  static std::vector<OnnxType> inferred_types(const Call& call) {
    if (call.operands.size() != call.node.inputs.size()) return {};
    std::vector<KnownOperand> operands;
    for (const Datum& operand : call.operands)
      operands.push_back({onnx_type_of(operand), operand.tensor ? operand.tensor->data : std::nullopt});
    return infer_output_types(call.node, call.opset, call.attributes, operands);
  }

  /// Lists the failures in order. An operator that we lack fails the import even where it is never reached.
  void gather(const OnnxGraph& graph, const Place& place) {
    for (const OnnxNode& node : graph.nodes) {
      const int opset = opset_of(node, place.opsets);
      const Place inside{place.opsets, place.prefix, place.outermost.empty() ? node.name : place.outermost};
      const std::string type = node.qualified_type();
      const auto verdict = [&](const std::string& reason) {
        return NodeVerdict{{place.prefix + node.name, node.op_type, opset}, type, inside.outermost, reason};
      };
      const OnnxFunction* function = model_.function_for(node);
      if (function == nullptr && !is_supported(node, opset)) {
        support_.refused.push_back(verdict(explain_missing(type)));
      } else if (const auto found = failures_.find(key_of(node, place.prefix)); found != failures_.end()) {
        (found->second.is_refusal ? support_.refused : support_.unchecked)
            .push_back(verdict(found->second.reason));
      }
      for (const OnnxGraph* subgraph : subgraphs_of(node)) gather(*subgraph, inside);
      if (function == nullptr) continue;
      Place body{function->opsets, place.prefix + node.name + "/", inside.outermost};
      body.opsets.insert(place.opsets.begin(), place.opsets.end());
      gather(function->body, body);
    }
  }

  OnnxModel model_;
  Builder builder_;
  Support support_;
  std::map<NodeKey, Failure> failures_;
  /// The values that have no type, after the names of the calls that they are in.
  std::set<std::string> unknown_;
  size_t stand_in_count_ = 0;
};

}  // namespace

Support query_support(OnnxModel model, const ImportOptions& options) {
  try {
    import_onnx(model, options);
    return {};
  } catch (const Error& error) {
    Support support = DryRun(std::move(model)).run(options);
    if (support.is_complete()) support.faults.emplace_back(error.what());
    return support;
  }
}

}  // namespace ingot::frontend
