#pragma once

#include "frontend/declaration.h"

namespace ingot::frontend {

/// A declaration with what only ONNX Runtime's sessions take notice of. A dimension keeps the name "?".
struct SessionDeclaration : Declaration {
  /// The inputs that have an initializer, which is their value unless they are fed.
  std::vector<OnnxParameter> defaulted_inputs;
  /// By the name of an input: what each of its axes stands for, such as "DATA_BATCH", or "".
  std::map<std::string, std::vector<std::string>> denotations;
};

SessionDeclaration read_session_declaration(const std::string& path);
SessionDeclaration read_session_declaration(std::span<const std::byte> bytes);

}  // namespace ingot::frontend
