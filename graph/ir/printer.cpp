// The text form of a graph.

#include "tir/text/printer.h"

#include <fmt/format.h>

#include <unordered_map>

#include "graph/ir/control_flow.h"

namespace ingot::graph {
namespace {

std::string indented(const std::string& lines) {
  std::string text;
  for (const char letter : lines) {
    if (text.empty() || text.back() == '\n') text += "    ";
    text += letter;
  }
  return text;
}

class Printer {
 public:
  std::string print(const Function& function) {
    std::string text = fmt::format("graph {}({}) {{\n", function.name, declare(function.parameters));
    for (const Node& node : function.nodes) text += print(node);
    for (const Result& result : function.results) {
      text += fmt::format("  return \"{}\" = {}\n", result.name, mention(result.value));
    }
    return text + "}\n";
  }

 private:
  std::string print(const Node& node) {
    std::vector<std::string> arguments;
    for (const Value& input : node.inputs) arguments.push_back(mention(input));
    if (std::string attributes = node.op->attributes(); !attributes.empty())
      arguments.push_back(std::move(attributes));
    std::string line = node.outputs.empty() ? "  " : fmt::format("  {} = ", declare(node.outputs));
    line += fmt::format("{}({})", node.op->name(), fmt::join(arguments, ", "));
    for (const Origin& origin : node.origins)
      line += (&origin == node.origins.data() ? "  # " : " ") + origin.name;
    line += "\n";
    if (const auto* flow = node.as<ControlFlow>()) {
      for (const Function& body : flow->bodies) line += indented(print(body));
    }
    return line;
  }

  std::string declare(const std::vector<Value>& values) {
    std::vector<std::string> parts;
    for (const Value& value : values) parts.push_back(mention(value) + ": " + to_string(value.type()));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::string mention(const Value& value) {
    if (value->data) {
      if (value->data->size() == 1) return tir::to_string(known_elements(value)->front());
      return "constant " + to_string(value.type());
    }
    const auto found = numbers_.try_emplace(value, numbers_.size()).first;
    return value->name.empty() ? fmt::format("%{}", found->second) : "%" + value->name;
  }

  std::unordered_map<Value, size_t> numbers_;
};

}  // namespace

std::string to_string(const Function& function) { return Printer().print(function); }

}  // namespace ingot::graph
