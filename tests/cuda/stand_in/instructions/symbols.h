#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

struct Symbol {
  Space space;
  /// An address, or a register's slot.
  uint64_t value;
  /// The width of a register.
  int bits = 64;
};

/// The names that are in scope while a kernel is decoded. Declaring one makes room for it in the kernel.
class Symbols {
 public:
  /// Starts with the special registers.
  explicit Symbols(Kernel& kernel);

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  void bind(std::string_view name, Symbol symbol) { scopes_.back()[std::string(name)] = symbol; }
  /// Registers, and variables in shared or local memory. The parameters of a call are kept in local memory.
  void declare(const syntax::Variable& variable);
  /// Null if the name is not in scope.
  const Symbol* find(std::string_view name) const;

  /// The register that holds this value in every lane.
  Slot constant(uint64_t value);

  Kernel& kernel;

 private:
  std::vector<std::unordered_map<std::string, Symbol>> scopes_;
  std::unordered_map<uint64_t, Slot> constants_;
};

}  // namespace ingot::stand_in
