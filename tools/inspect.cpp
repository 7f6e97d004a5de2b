#include "driver/report/fused_graph.h"
#include "driver/report/inspection.h"
#include "driver/report/memory_plan.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/terminal.h"
#include "vm/bytecode/disassembler.h"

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

}  // namespace

void inspect_command(const InspectArguments& arguments) {
  if (arguments.view) return print(show(open_model(arguments.model).program(), *arguments.view));
  const driver::Inspection inspection =
      driver::inspect_file(arguments.model, output_width(), options_of({}).warn);
  print(arguments.json ? inspection.json : inspection.text);
}

}  // namespace ingot::tools
