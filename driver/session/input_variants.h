#pragma once

#include "frontend/session_declaration.h"

namespace ingot::driver {

/// The inputs that one compilation of a session's model takes.
using InputVariant = std::vector<frontend::OnnxParameter>;

/// Sizes for dimensions that a model leaves free. Those that it lacks are ignored.
struct FreeDimensions {
  std::map<std::string, int64_t> by_name;
  /// Their case does not matter.
  std::map<std::string, int64_t> by_denotation;
};

/// The shapes of the inputs that are fed. For a sequence it is that of an item, if all have one rank.
using FedShapes = std::map<std::string, std::vector<int64_t>>;

/// Decides what a session compiles. ONNX Runtime checks less than a model declares, so a feed that does not
/// fit gets a variant which is looser just where it must be:
///
/// - an input that has an initializer is a constant unless it is fed;
/// - a name on which the inputs disagree ties no axes together;
/// - an input of unknown rank, one that is declared a scalar, and a sequence's items have the rank that is
/// fed.
class InputVariants {
 public:
  /// Throws an Error if a size contradicts the model.
  InputVariants(const frontend::SessionDeclaration& declaration, const FreeDimensions& sizes);

  /// As they are declared, with the sizes of the free dimensions.
  const InputVariant& required() const { return required_; }
  const InputVariant& defaulted() const { return defaulted_; }

  /// Whether `required()` can be compiled before anything is fed.
  bool are_ranks_known() const;
  /// Whether some feed would need another variant than that.
  bool may_vary() const;

  /// The variant for a feed. If that took its rank from the feed, a second follows with the very shape, for a
  /// model that needs to know it. What is wrong with a feed is left for the machine to say.
  std::vector<InputVariant> candidates(const FedShapes& fed) const;

 private:
  InputVariant required_;
  InputVariant defaulted_;
};

}  // namespace ingot::driver
