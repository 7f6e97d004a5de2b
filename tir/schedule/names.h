#pragma once

#include <string>
#include <unordered_set>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// Hands out identifiers that a program does not use yet. The same program always gets the same ones.
class Names {
 public:
  Names() = default;
  explicit Names(const Function& function);

  /// A loop variable called `name`, or if that is taken `owner_name`, or failing that one with a number.
  Var loop(const std::string& name, const std::string& owner = "");
  std::string block(const std::string& name);
  /// For a buffer or a sampled value.
  std::string value(const std::string& name);
  void release(const std::string& value) { values_.erase(value); }
  /// Gives the loops and blocks of a statement names of their own. The first to have a name keeps it.
  Stmt renamed(const Stmt& statement);

 private:
  /// Loops, sizes and buffers share one space, since all of them occur in expressions.
  std::unordered_set<std::string> values_;
  std::unordered_set<std::string> blocks_;
};

}  // namespace ingot::tir
