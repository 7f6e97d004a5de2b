#include "driver/report/fused_graph.h"

#include <map>
#include <set>

#include "driver/report/memory_plan.h"
#include "runtime/core/text.h"
#include "runtime/io/table.h"

namespace ingot::driver {
namespace {

using vm::BufferRegister;
namespace op = vm::op;

/// Lines as one string of DOT, in which no character of theirs means anything.
std::string quoted(const std::vector<std::string>& lines) {
  const auto escape = [](const std::string& line) {
    std::string text;
    for (const char character : runtime::printable(line)) {
      if (character == '"' || character == '\\') text += '\\';
      text += character == '&' ? "&amp;" : std::string(1, character);
    }
    return text;
  };
  return '"' + runtime::join(lines, "\\n", escape) + '"';
}

std::vector<std::string> label_of(const vm::CallSite& site) {
  constexpr size_t kMostNodes = 8;
  std::vector<std::string> lines{site.name};
  for (size_t i = 0; i < std::min(site.nodes.size(), kMostNodes); ++i) lines.push_back(site.nodes[i].name);
  if (site.nodes.size() > kMostNodes)
    lines.push_back(fmt::format("and {} more", site.nodes.size() - kMostNodes));
  if (const size_t arrow = site.shapes.find("-> "); arrow != std::string::npos)
    lines.push_back(site.shapes.substr(arrow + 3));
  return lines;
}

/// Walks through a function's code, and keeps track of which vertices gave the contents of each buffer.
class GraphWriter {
 public:
  GraphWriter(const vm::Program& program, const vm::Function& function)
      : program_(program), function_(function), arena_(arena_of(function)) {}

  std::string run() && {
    for (const vm::Instruction& instruction : function_.code)
      std::visit([this](const auto& typed) { this->follow(typed); }, instruction);
    for (const auto& [output, buffers] : outputs_) {
      const size_t vertex = add_parameter(function_.signature.outputs[output]);
      for (const BufferRegister buffer : buffers) read(buffer, vertex);
    }
    for (const auto& [from, to] : edges_) text_ += fmt::format("  v{} -> v{};\n", from, to);
    return fmt::format("digraph {} {{\n  node [shape=box, style=rounded, fontname=sans];\n{}}}\n",
                       quoted({function_.name}), text_);
  }

 private:
  struct Memory {
    std::set<size_t> writers;
    std::set<size_t> readers;
  };

  void follow(const op::Input& input) {
    memory_of(input.result).writers = {add_parameter(function_.signature.inputs[input.input])};
  }
  void follow(const op::Output& output) { outputs_[output.output].push_back(output.result); }
  void follow(const op::MoveBuffer& move) { alias(move.source, move.result); }
  void follow(const op::View& view) {
    if (view.source != arena_) alias(view.result, view.source);
  }

  void follow(const op::Copy& copy) {
    const std::set<size_t> writers = memory_of(copy.source).writers;
    Memory& destination = memory_of(copy.destination);
    destination.writers.insert(writers.begin(), writers.end());
    // What has read it already is in a loop, and will read it again.
    for (const size_t reader : destination.readers) {
      for (const size_t writer : writers) edges_.emplace(writer, reader);
    }
  }

  void follow(const op::Launch& launch) {
    const vm::CallSite& site = program_.call_sites[launch.call_site];
    if (site.phase > 0) return;
    const size_t vertex = add_vertex(label_of(site), "");
    const std::vector<vm::Operand>& operands = site.work.operands;
    for (size_t i = 0; i < std::min(operands.size(), launch.buffers.size()); ++i) {
      if (operands[i].role != vm::Operand::Role::Output) {
        read(launch.buffers[i], vertex);
        continue;
      }
      // In place it replaces the contents. Otherwise it is one of the parts or branches that make them.
      Memory& memory = memory_of(launch.buffers[i]);
      if (memory.readers.contains(vertex)) memory = {};
      memory.writers.insert(vertex);
    }
  }

  void follow(const op::CallHost& call) {
    const size_t vertex = add_vertex(label_of(program_.call_sites[call.call_site]), "");
    for (const op::HostInput& input : call.inputs) read(input.buffer, vertex);
    for (const op::HostOutput& output : call.outputs) memory_of(output.buffer).writers.insert(vertex);
  }

  void follow(const auto&) {}

  uint32_t root_of(BufferRegister buffer) const {
    uint32_t root = buffer.index;
    while (aliases_.contains(root)) root = aliases_.at(root);
    return root;
  }
  Memory& memory_of(BufferRegister buffer) { return memories_[root_of(buffer)]; }
  void alias(BufferRegister fresh, BufferRegister known) {
    const uint32_t from = root_of(fresh);
    if (const uint32_t to = root_of(known); from != to) aliases_[from] = to;
  }

  void read(BufferRegister buffer, size_t vertex) {
    Memory& memory = memory_of(buffer);
    for (const size_t writer : memory.writers) edges_.emplace(writer, vertex);
    memory.readers.insert(vertex);
  }

  size_t add_vertex(const std::vector<std::string>& label, std::string_view attributes) {
    text_ += fmt::format("  v{} [label={}{}];\n", vertices_, quoted(label), attributes);
    return vertices_++;
  }
  size_t add_parameter(const vm::Parameter& parameter) {
    return add_vertex({parameter.name, type_name(parameter)}, ", shape=ellipse, style=filled");
  }

  const vm::Program& program_;
  const vm::Function& function_;
  std::optional<BufferRegister> arena_;
  std::map<uint32_t, uint32_t> aliases_;
  std::map<uint32_t, Memory> memories_;
  /// Each branch may make an output in a register of its own.
  std::map<uint32_t, std::vector<BufferRegister>> outputs_;
  std::set<std::pair<size_t, size_t>> edges_;
  size_t vertices_ = 0;
  std::string text_;
};

}  // namespace

std::string fused_graph(const vm::Program& program) {
  return runtime::join(program.functions, "",
                       [&](const vm::Function& function) { return GraphWriter(program, function).run(); });
}

}  // namespace ingot::driver
