#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vm/bytecode/program.h"

namespace ingot::runtime {
class Device;
class Module;
}  // namespace ingot::runtime

namespace ingot::vm {

/// A verified program. It never changes, copies share it, and any number of threads may use it at once.
/// None of its machine code is loaded until a VirtualMachine is made from it.
class Executable {
 public:
  /// Throws an Error if the program does not pass `verify`. Constants are shared with the caller; only one
  /// that is not aligned to 64 bytes is copied.
  explicit Executable(Program program);
  /// One model compiled for several CPUs, the most preferred first. Equal constants are saved once.
  explicit Executable(std::vector<Program> variants);

  /// The first variant that this CPU can run. If it can run none, the one that comes closest.
  const Program& program() const;
  std::span<const Program> variants() const;
  /// Throws an Error, with the names that there are, if no function has this one.
  const Function& function(std::string_view name = kMainFunction) const;
  const Signature& signature(std::string_view name = kMainFunction) const { return function(name).signature; }

  /// Writes an artifact, whole or not at all. The same program always gives the same bytes.
  void save(const std::string& path) const;
  /// The bytes that `save` writes, which `load_from_memory` reads.
  std::string to_bytes() const;

 private:
  friend class Interpreter;
  struct State;

  /// The machine code, loaded by the first VM that asks.
  const runtime::Module& module(runtime::Device& device) const;
  /// The constants in a GPU's memory, uploaded by the first VM that asks.
  const std::vector<Tensor>& constants(Location location) const;

  std::shared_ptr<State> state_;
};

struct LoadOptions {
  /// Maps the file and does not copy it, which is quicker and lets processes share the weights. Nobody may
  /// then write into the file, as `cp` does, while the executable lives. Renaming another over it is safe.
  bool mapped = false;
};

/// Reads an artifact and checks every checksum. Unless it is mapped, the file has no further part to play.
/// An artifact holds machine code: run only those that you trust.
Executable load(const std::string& path, LoadOptions options = {});

/// Reads an artifact from memory. With an `owner` to keep them alive, bytes that are aligned to 64 are used
/// in place. Otherwise they are copied.
Executable load_from_memory(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr);

}  // namespace ingot::vm

namespace ingot {
using vm::Executable;
using vm::load;
using vm::load_from_memory;
using vm::LoadOptions;
}  // namespace ingot
