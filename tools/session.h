#pragma once

#include "tools/commands.h"
#include "vm/virtual_machine.h"

namespace ingot::tools {

/// Says on stderr which sizes had to be assumed, and which option sets them.
void note_assumed(const vm::SymbolSizes& assumed, std::string_view option);

/// A model that is ready to run, with its inputs.
struct Session {
  VirtualMachine machine;
  vm::Inputs inputs;
  /// The function to run and, for a benchmark, how often.
  vm::BenchmarkOptions repetition;
  /// From the model's file to a machine that is ready.
  double load_ms;
};

Session open_session(const SessionArguments& arguments);

/// Also makes up the inputs that were not given, and says on stderr which sizes it had to assume.
Session open_session(const BenchArguments& arguments);

}  // namespace ingot::tools
