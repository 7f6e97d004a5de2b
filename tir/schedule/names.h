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
  std::string buffer(const std::string& name);

 private:
  /// Loops, sizes and buffers share one space, since all of them occur in expressions.
  std::unordered_set<std::string> values_;
  std::unordered_set<std::string> blocks_;
};

/// Renames loops and blocks so that each has a name of its own. The first to have a name keeps it.
Function with_unique_names(Function function);

}  // namespace ingot::tir
