#include "driver/report/fused_graph.h"
#include "driver/report/inspection.h"
#include "driver/report/memory_plan.h"
#include "runtime/mapped_file.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/terminal.h"
#include "vm/disassembler.h"

namespace ingot::tools {
namespace {

using View = InspectArguments::View;

std::string show(const vm::Program& program, View view) {
  switch (view) {
    case View::Nodes: return driver::node_table(program, output_width());
    case View::Memory: return driver::memory_plan(program, output_width());
    case View::Bytecode: return vm::disassemble(program);
    case View::Graph: return driver::fused_graph(program);
  }
  INGOT_BUG("an unknown view");
}

void inspect_database(const InspectArguments& arguments) {
  const auto summaries = tir::summarize(tir::read_database(arguments.model, options_of({}).warn));
  print(arguments.json ? driver::to_json(summaries) : to_string(summaries, output_width()));
}

}  // namespace

void inspect_command(const InspectArguments& arguments) {
  if (arguments.view) return print(show(open_model(arguments.model).program(), *arguments.view));
  if (const runtime::MappedFile file(arguments.model); file.size() > 0 && tir::is_database(file.text()))
    return inspect_database(arguments);
  const auto summarise = [&](const auto& model) {
    print(arguments.json ? driver::to_json(model) : driver::describe(model));
  };
  if (identify_model(arguments.model) == ModelKind::Artifact) {
    summarise(load(arguments.model));
  } else {
    summarise(frontend::summarize_onnx(arguments.model));
  }
}

}  // namespace ingot::tools
