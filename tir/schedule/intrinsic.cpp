#include "tir/schedule/intrinsic.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "tir/ir/traverse.h"
#include "tir/ir/verify.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

void verify_description(const Function& description) {
  verify(description);
  const PerfectNest nest(description.body);
  const auto* block = nest.inside.as<Block>();
  if (!block || block->predicate || !description.temporaries.empty()) {
    throw Error("its description must be loops around one block, with no `where` and no temporaries");
  }
  for (const Var& size : description.sizes) {
    if (std::ranges::none_of(nest.loops, [&](const For& loop) { return loop.extent == size; }))
      throw Error("the size {} is not the extent of a loop, so a match cannot tell it", size.name());
  }
  const std::vector<Access> accesses = accesses_of(description.body);
  for (const Buffer& parameter : description.parameters) {
    if (std::ranges::count(accesses, parameter, &Access::buffer) == 0)
      throw Error("its description does not use {}", parameter->name);
  }
}

/// A tile is part of a larger buffer, so code that gets its address needs all of its strides.
void verify_strides(const Buffer& parameter) {
  if (parameter.rank() < 2) return;
  const auto is_size = [](const Expr& stride) { return stride.is(Op::Variable); };
  if (parameter->strides.empty() ||
      !std::all_of(parameter->strides.begin(), parameter->strides.end() - 1, is_size)) {
    throw Error(
        "it passes the address of {0}, so it must declare sizes for the strides: `{0}: ... strides [..., 1]`",
        parameter->name);
  }
}

void verify_implementation(const Function& implementation, const Function& description) {
  verify(implementation);
  std::set<std::string> known;
  for (const Var& size : description.sizes) known.insert(size.name());
  for (const Buffer& parameter : implementation.parameters) {
    const bool is_described = std::ranges::any_of(description.parameters, [&](const Buffer& other) {
      return other->name == parameter->name && other->dtype == parameter->dtype &&
             other.rank() == parameter.rank();
    });
    if (!is_described)
      throw Error("the description has no {} of the type and rank that {} declares", parameter->name,
                  implementation.name);
    for (const Expr& stride : parameter->strides) {
      if (stride.is(Op::Variable) && !known.insert(stride->name).second)
        throw Error("the stride {} of {} needs a name of its own", stride->name, parameter->name);
      if (stride.is(Op::Variable) && !implementation.body.as<Call>() && uses(implementation.body, stride))
        throw Error("the stride {} can only be passed to a call", stride->name);
    }
  }
  for (const Var& size : implementation.sizes) {
    if (!known.contains(size.name()))
      throw Error("{} is neither a size of the description nor a stride", size.name());
  }
  visit(implementation.body, [&](const Stmt& part) {
    if (part.as<Call>() && part.get() != implementation.body.get())
      throw Error("{} must be one call, or have none", implementation.name);
  });
  for (const Access& access : accesses_of(implementation.body)) {
    if (access.kind == Access::Kind::Address) verify_strides(access.buffer);
  }
}

std::string section(std::string_view keyword, const Function& function) {
  std::istringstream lines(fmt::format("{} {}", keyword, to_string(function)));
  std::string text;
  for (std::string line; std::getline(lines, line);) text += "  " + line + "\n";
  return text;
}

}  // namespace

PerfectNest::PerfectNest(Stmt statement) : inside(std::move(statement)) {
  while (const auto* loop = inside.as<For>()) inside = loops.emplace_back(*loop).body;
}

void verify(const Intrinsic& intrinsic) {
  try {
    verify_description(intrinsic.description);
    verify_implementation(intrinsic.update, intrinsic.description);
    if (intrinsic.initializer) verify_implementation(*intrinsic.initializer, intrinsic.description);
    if (intrinsic.initializer && !PerfectNest(intrinsic.description.body).inside.as<Block>()->init)
      throw Error("it implements an initialiser, but describes none");
  } catch (const Error& error) {
    throw Error("intrinsic {}: {}", spelled(intrinsic.name), error.what());
  }
}

std::string to_string(const Intrinsic& intrinsic) {
  return fmt::format("intrinsic {} {{\n{}{}{}}}\n", spelled(intrinsic.name),
                     section("computes", intrinsic.description),
                     intrinsic.initializer ? section("init", *intrinsic.initializer) : "",
                     section("update", intrinsic.update));
}

Intrinsic parse_intrinsic(Lexer& lexer) {
  lexer.expect("intrinsic");
  const Token name = lexer.expect_name("the name of an intrinsic");
  Intrinsic intrinsic{name.text};
  lexer.expect("{");
  lexer.expect("computes");
  intrinsic.description = parse_function(lexer);
  if (lexer.accept("init")) intrinsic.initializer = parse_function(lexer);
  lexer.expect("update");
  intrinsic.update = parse_function(lexer);
  lexer.expect("}");
  try {
    verify(intrinsic);
  } catch (const Error& error) {
    lexer.fail(name, error.what());
  }
  return intrinsic;
}

}  // namespace ingot::tir
