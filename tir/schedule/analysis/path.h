#pragma once

#include <string>
#include <vector>

#include "tir/ir/traverse.h"

namespace ingot::tir {

/// The statements from a function's body down to one of them, both included.
using Path = std::vector<Stmt>;

/// These throw a Refusal that lists the names that do exist.
Path find_loop(const Function& function, const std::string& name);
Path find_block(const Function& function, const std::string& name);

/// Calls `visitor` with the path to every statement in a tree, parents first.
void visit_paths(const Stmt& root, const std::function<void(const Path&)>& visitor);
/// The loops on a path, outermost first.
std::vector<Stmt> loops_on(const Path& path);
bool is_loop_or_sequence(const Stmt& statement);
bool passes_through(const Path& path, const Stmt& statement);
/// The way to the innermost loop that two paths share. It is empty if they share none.
Path shared_loops(const Path& left, const Path& right);
/// The way to the outermost block on a path, or the whole path if it has none.
Path to_outer_block(const Path& path);

/// The root of a path, with `replacement` in place of its last statement. Loops left empty vanish.
Stmt replace(const Path& path, Stmt replacement);

/// An access, and the way to the statement that makes it.
struct Use : Access {
  Path path;

  bool reads() const { return kind == Kind::Read; }
  bool writes() const { return kind == Kind::Write; }
  /// The outermost block around it, or else its own statement.
  const Stmt& owner() const;
};

/// The uses in a tree, in program order.
std::vector<Use> uses_in(const Stmt& root);
std::vector<Use> uses_in(const Stmt& root, const Buffer& buffer);

/// The buffers that a statement accesses in one way, each once.
std::vector<Buffer> buffers_of(const Stmt& statement, Access::Kind kind);
bool is_temporary(const Function& function, const Buffer& buffer);
/// Whether the buffer's whole life lies within a statement.
bool allocates(const Stmt& statement, const Buffer& buffer);

/// Such as "the loop k" or "the block Y".
std::string describe(const Stmt& statement);

}  // namespace ingot::tir
