#include "frontend/operators/custom.h"

#include <algorithm>
#include <mutex>

#include "frontend/custom_operator.h"
#include "frontend/operators/operators.h"
#include "frontend/survey.h"
#include "runtime/host/built_in.h"

namespace ingot::frontend {
namespace {

/// Converters are called and destroyed outside the lock, since that runs the user's code.
struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const CustomConverter>> converters;
};

/// It is never destroyed: a converter may belong to an interpreter that is gone by then.
Registry& registry() {
  static auto* const one = new Registry;
  return *one;
}

std::shared_ptr<const CustomConverter> find_custom(const std::string& type) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().converters.find(type);
  return found == registry().converters.end() ? nullptr : found->second;
}

std::string checked_type(const std::string& domain, const std::string& name) {
  if (domain.empty() || domain == kDefaultDomain || name.empty())
    throw Error("a custom operator needs a name, and a domain that is not ONNX's own");
  std::string type = domain + "." + name;
  if (find_converter(type) != nullptr || type.starts_with(runtime::kBuiltInPrefix))
    throw Error("{} cannot be registered: that name is Ingot's own", type);
  return type;
}

CustomNode describe_node(const Call& call) {
  CustomNode node{.name = call.node.name, .opset = call.opset, .output_count = call.output_count()};
  for (size_t index = 0; index < call.operands.size(); ++index) {
    if (call.operands[index].keys) throw Error(R"("{}" must be a tensor)", call.node.inputs[index]);
    node.inputs.push_back(call.optional_input(index));
  }
  for (const auto& [name, attribute] : call.attributes) {
    // Those of other kinds stay unread, and so are refused.
    const auto take = [&, &name = name]<typename Kind>(const Kind& value) {
      if constexpr (std::is_same_v<Kind, StoredTensor>) {
        node.tensors.emplace(name, call.tensor(name));
      } else if constexpr (std::is_constructible_v<runtime::HostAttribute::Value, Kind>) {
        node.attributes.items.push_back({name, value});
        call.ignore({name});
      }
    };
    std::visit(take, attribute);
  }
  return node;
}

std::vector<Value> convert_to_host_call(const std::string& function, const ShapeRule& shapes,
                                        Builder& builder, const CustomNode& node) {
  if (!node.tensors.empty()) {
    throw Error(R"(the attribute "{}" is a tensor, which a host function takes only as an input)",
                node.tensors.begin()->first);
  }
  std::vector<Value> inputs = node.inputs;
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (const auto omitted = std::ranges::find(inputs, Value()); omitted != inputs.end())
    throw Error("input {} is omitted, and only a host function's last ones may be", omitted - inputs.begin());
  return call_host(builder, function, node.attributes, std::move(inputs), shapes(node));
}

/// A value that a converter has kept from an earlier call is not.
bool is_known_to(const Builder& builder, const CustomNode& node, const Value& value) {
  return value->data || builder.producer(value) != nullptr || std::ranges::count(node.inputs, value) > 0;
}

}  // namespace

void register_operator(const std::string& domain, const std::string& name, CustomConverter converter) {
  const std::string type = checked_type(domain, name);
  auto entry = converter ? std::make_shared<const CustomConverter>(std::move(converter)) : nullptr;
  const std::lock_guard lock(registry().mutex);
  registry().converters[type].swap(entry);
}

void register_host_operator(const std::string& domain, const std::string& name, ShapeRule shapes,
                            HostFunction function) {
  const std::string type = checked_type(domain, name);
  if (!shapes || !function) throw Error("{} needs both a shape rule and a function", type);
  register_host_function(type, std::move(function));
  register_operator(domain, name, std::bind_front(convert_to_host_call, type, std::move(shapes)));
}

bool is_custom(const std::string& type) { return find_custom(type) != nullptr; }

bool has_custom_operators() {
  const std::lock_guard lock(registry().mutex);
  return std::ranges::any_of(registry().converters,
                             [](const auto& entry) { return entry.second != nullptr; });
}

bool uses_custom_operators(const OnnxModel& model) {
  ModelSummary summary;
  survey_operators(model, summary);
  return std::ranges::any_of(summary.operators, [](const auto& entry) { return is_custom(entry.first); });
}

Results convert_custom(const Call& call) {
  const std::shared_ptr<const CustomConverter> converter = find_custom(call.node.qualified_type());
  if (!converter) throw Refusal("{} is no longer registered", call.node.qualified_type());
  const CustomNode node = describe_node(call);
  const std::vector<Value> outputs = (*converter)(call.builder, node);
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] && !is_known_to(call.builder, node, outputs[index]))
      throw Error("its converter gave an output {} that is a value of another graph", index);
  }
  return outputs;
}

}  // namespace ingot::frontend
