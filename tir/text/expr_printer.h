#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "tir/text/syntax.h"

namespace ingot::tir {

/// The names in use for one kind of thing, variables or buffers, at some point of a printed program.
template <typename Thing>
class NameTable {
 public:
  /// Names `thing`, with a suffix if `is_refused` says so of its own name.
  template <typename Refuses>
  std::string declare(const Thing& thing, const std::string& wish, Refuses is_refused) {
    std::string name = wish;
    for (int suffix = 1; is_refused(name); ++suffix) name = fmt::format("{}_{}", wish, suffix);
    names_[thing].push_back(name);
    owners_[name].push_back(thing);
    return spelled(name);
  }
  std::string declare(const Thing& thing, const std::string& wish) {
    return declare(thing, wish, [&](const std::string& name) { return owner_of(name) != nullptr; });
  }

  /// Ends the scope of the latest declaration of `thing`.
  void forget(const Thing& thing) {
    std::vector<std::string>& names = names_[thing];
    owners_[names.back()].pop_back();
    names.pop_back();
  }

  /// What was never declared, as in a fragment of a program, is named at its first use.
  std::string use(const Thing& thing, const std::string& wish) {
    const std::vector<std::string>& names = names_[thing];
    return names.empty() ? declare(thing, wish) : spelled(names.back());
  }

  const Thing* owner_of(const std::string& name) const {
    const auto found = owners_.find(name);
    return found == owners_.end() || found->second.empty() ? nullptr : &found->second.back();
  }

 private:
  std::unordered_map<Thing, std::vector<std::string>> names_;
  std::unordered_map<std::string, std::vector<Thing>> owners_;
};

/// Prints expressions with as few parentheses and dtypes as let the parser rebuild them exactly.
class ExprPrinter {
 public:
  std::string print(const Expr& expr, Precedence context = Precedence::Or);
  /// For a place that gives a bare number the right dtype.
  std::string print_typed_by_context(const Expr& expr);
  /// Separated by commas.
  std::string print(std::span<const Expr> exprs);
  /// Such as "A[i, j]".
  std::string print_element(const Buffer& buffer, std::span<const Expr> indices);

  NameTable<Expr> variables;
  NameTable<Buffer> buffers;

 private:
  std::string print_operand(const Expr& parent, size_t index, Precedence context);
  std::string print_call(const Expr& expr);
};

}  // namespace ingot::tir
