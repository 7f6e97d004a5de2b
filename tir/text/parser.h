#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tir/ir/stmt.h"
#include "tir/text/lexer.h"

namespace ingot::tir {

// These read the text form that docs/internals/tir.md describes, and verify what they read. An Error gives
// the file, the line and the column, and shows the line.

/// Reads a text that holds exactly one function.
Function parse_function(std::string_view text, const std::string& file_name = "<text>");
/// Reads any number of functions, which must have different names.
std::vector<Function> parse_functions(std::string_view text, const std::string& file_name = "<text>");
/// Reads one function from the middle of another text, from `func` to the closing brace.
Function parse_function(Lexer& lexer);

}  // namespace ingot::tir
