#include "tir/schedule/analysis/path.h"

#include <fmt/format.h>

#include <algorithm>

#include "tir/schedule/error.h"

namespace ingot::tir {
namespace {

void walk(const Stmt& statement, Path& path, const std::function<void(const Path&)>& visitor) {
  path.push_back(statement);
  visitor(path);
  for_each_child(statement, [&](const Stmt& child) { walk(child, path, visitor); });
  path.pop_back();
}

const std::string& label_of(const For& loop) { return loop.var.name(); }
const std::string& label_of(const Block& block) { return block.name; }

template <typename Kind>
Path find(const Function& function, const std::string& name, std::string_view noun) {
  Path found;
  std::vector<std::string_view> others;
  visit_paths(function.body, [&](const Path& path) {
    const auto* candidate = path.back().as<Kind>();
    if (!candidate) return;
    others.push_back(label_of(*candidate));
    if (others.back() == name) found = path;
  });
  if (!found.empty()) return found;
  throw Refusal{{},
                fmt::format("there is no {} called {}", noun, name),
                others.empty() ? fmt::format("the program has no {}s", noun)
                               : fmt::format("the {}s are {}", noun, fmt::join(others, ", "))};
}

Path::const_iterator outer_block(const Path& path) {
  const auto found = std::ranges::find_if(path, [](const Stmt& part) { return part.as<Block>() != nullptr; });
  return found == path.end() ? found - 1 : found;
}

}  // namespace

Path find_loop(const Function& function, const std::string& name) {
  return find<For>(function, name, "loop");
}

Path find_block(const Function& function, const std::string& name) {
  return find<Block>(function, name, "block");
}

void visit_paths(const Stmt& root, const std::function<void(const Path&)>& visitor) {
  Path path;
  if (root) walk(root, path, visitor);
}

std::vector<Stmt> loops_on(const Path& path) {
  std::vector<Stmt> loops = path;
  std::erase_if(loops, [](const Stmt& statement) { return !statement.as<For>(); });
  return loops;
}

bool is_loop_or_sequence(const Stmt& statement) { return statement.as<For>() || statement.as<Sequence>(); }

bool passes_through(const Path& path, const Stmt& statement) {
  return std::ranges::find(path, statement.get(), &Stmt::get) != path.end();
}

Path shared_loops(const Path& left, const Path& right) {
  Path shared(left.begin(), std::ranges::mismatch(left, right, {}, &Stmt::get, &Stmt::get).in1);
  while (!shared.empty() && !shared.back().as<For>()) shared.pop_back();
  return shared;
}

Path to_outer_block(const Path& path) { return {path.begin(), outer_block(path) + 1}; }

Stmt replace(const Path& path, Stmt replacement) {
  for (size_t i = path.size() - 1; i > 0; --i) {
    replacement = map_children(
        path[i - 1], [&](const Stmt& child) { return child.get() == path[i].get() ? replacement : child; });
  }
  return replacement;
}

const Stmt& Use::owner() const { return *outer_block(path); }

std::vector<Use> uses_in(const Stmt& root) {
  std::vector<Use> uses;
  visit_paths(root, [&](const Path& path) {
    for (Access& access : own_accesses(path.back())) uses.push_back({std::move(access), path});
  });
  return uses;
}

std::vector<Use> uses_in(const Stmt& root, const Buffer& buffer) {
  std::vector<Use> uses = uses_in(root);
  std::erase_if(uses, [&](const Use& use) { return use.buffer != buffer; });
  return uses;
}

std::vector<Buffer> buffers_of(const Stmt& statement, Access::Kind kind) {
  std::vector<Buffer> buffers;
  for (const Access& access : accesses_of(statement)) {
    if (access.kind == kind && std::ranges::count(buffers, access.buffer) == 0)
      buffers.push_back(access.buffer);
  }
  return buffers;
}

bool is_temporary(const Function& function, const Buffer& buffer) {
  return std::ranges::count(function.temporaries, buffer) != 0;
}

bool allocates(const Stmt& statement, const Buffer& buffer) {
  return contains<Allocate>(statement, [&](const Allocate& each) { return each.buffer == buffer; });
}

std::string describe(const Stmt& statement) {
  if (const auto* loop = statement.as<For>()) return "the loop " + loop->var.name();
  if (const auto* block = statement.as<Block>()) return "the block " + block->name;
  return "a statement outside any block";
}

}  // namespace ingot::tir
