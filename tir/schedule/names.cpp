#include "tir/schedule/names.h"

#include "tir/ir/traverse.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

std::string identifier(std::string name) {
  for (char& character : name) {
    if (!continues_word(character)) character = '_';
  }
  return spelled(name) == name ? name : "_" + name;
}

std::string claim(std::unordered_set<std::string>& taken, const std::string& wanted) {
  const std::string stem = identifier(wanted);
  std::string name = stem;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
  return name;
}

std::string first_block_name(const Stmt& statement) {
  std::string name;
  visit(statement, [&](const Stmt& part) {
    if (name.empty() && part.as<Block>()) name = part.as<Block>()->name;
  });
  return name;
}

}  // namespace

Names::Names(const Function& function) {
  for (const Var& size : function.sizes) values_.insert(size.name());
  for (const Buffer& buffer : function.parameters) values_.insert(buffer->name);
  for (const Buffer& buffer : function.temporaries) values_.insert(buffer->name);
  visit(function.body, [&](const Stmt& statement) {
    if (const auto* loop = statement.as<For>()) values_.insert(loop->var.name());
    if (const auto* block = statement.as<Block>()) blocks_.insert(block->name);
  });
}

Var Names::loop(const std::string& name, const std::string& owner) {
  const bool qualify = !owner.empty() && values_.contains(identifier(name));
  return Var(claim(values_, qualify ? owner + "_" + name : name));
}

std::string Names::block(const std::string& name) { return claim(blocks_, name); }
std::string Names::value(const std::string& name) { return claim(values_, name); }

Stmt Names::renamed(const Stmt& statement) {
  Stmt result = statement;
  if (const auto* original = statement.as<For>()) {
    For loop = *original;
    loop.var = this->loop(loop.var.name(), first_block_name(loop.body));
    if (loop.var.name() != original->var.name()) {
      loop.body = substitute(loop.body, {{original->var, loop.var}});
      result = std::move(loop);
    }
  } else if (statement.as<Block>()) {
    Block block = *statement.as<Block>();
    block.name = this->block(block.name);
    result = std::move(block);
  }
  return map_children(result, [&](const Stmt& child) { return renamed(child); });
}

}  // namespace ingot::tir
