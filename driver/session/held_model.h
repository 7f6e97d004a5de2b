#pragma once

#include <set>

#include "driver/compile.h"
#include "driver/session/input_variants.h"

namespace ingot::driver {

/// A model that a session keeps in order to compile variants of it. It has copies of all its tensors, so the
/// files that it came from have no further part to play.
class HeldModel {
 public:
  /// The copies of large tensors go to a file with no name in `folder`, which spares memory. With no folder,
  /// or one that cannot take them, they stay in memory.
  HeldModel(frontend::OnnxModel model, const std::string& folder);

  /// Gives initializers copies of other values, and returns the names of those that the model has.
  /// Throws an Error if a value has another type than its initializer.
  std::set<std::string> replace_initializers(const std::map<std::string, Tensor>& values);

  /// The model with these inputs.
  frontend::OnnxModel variant(const InputVariant& inputs) const;
  /// Several threads may call it at once.
  vm::Executable compile(const InputVariant& inputs, const CompileOptions& options) const;

 private:
  frontend::OnnxModel model_;
};

/// Those of subgraphs too.
std::set<std::string> initializer_names(frontend::OnnxModel model);

}  // namespace ingot::driver
