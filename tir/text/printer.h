#pragma once

#include <string>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// The text form, which `parse_function` reads back. Variables and buffers that share a name get suffixes.
std::string to_string(const Function& function);
std::string to_string(const Stmt& statement);
std::string to_string(const Expr& expr);
/// Such as "[batch, 3, 224, 224]".
std::string to_string(const std::vector<Expr>& exprs);

/// A loop or a block to point at, by its name.
struct Mark {
  enum class Kind : uint8_t { Loop, Block };
  Kind kind;
  std::string name;
};
/// The text form with a line of ^^^ under the header of that loop or block.
std::string to_string(const Function& function, const Mark& mark);

}  // namespace ingot::tir
