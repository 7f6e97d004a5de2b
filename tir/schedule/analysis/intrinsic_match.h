#pragma once

#include <map>
#include <string>
#include <vector>

#include "tir/arith/analyzer.h"
#include "tir/schedule/intrinsic.h"

namespace ingot::tir {

/// The part of a buffer that an intrinsic's parameter stands for.
struct Window {
  Buffer buffer;
  /// Where the parameter's first element lies. The parameter's dimensions are the buffer's last ones.
  std::vector<Expr> origin;
};

/// What the names of an intrinsic stand for at one place in a program.
struct IntrinsicMatch {
  std::map<std::string, Expr> sizes;
  std::map<std::string, Window> windows;
};

/// Matches a nest around one block, which has no initialiser, against the body of a description's block or
/// against its initialiser. A guard at the edge of a tile becomes a shorter extent. `analyzer` knows the
/// variables outside. Throws a Refusal that shows the first difference.
IntrinsicMatch match_update(const Stmt& nest, const Function& description, const Analyzer& analyzer);
IntrinsicMatch match_initializer(const Stmt& nest, const Function& description, const Analyzer& analyzer);

}  // namespace ingot::tir
