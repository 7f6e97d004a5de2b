#pragma once

#include "frontend/onnx/model.h"
#include "provider/settings.h"

namespace ingot::provider {

/// Compiles the partitions of one graph, or finds them in the cache. Any number of threads may use it at
/// once.
class Compiler {
 public:
  /// Weights that come from memory may have been decrypted there, so they go only to a folder that the user
  /// has named.
  Compiler(const Settings& settings, const Log& log, bool is_from_memory);

  Executable provide(const std::string& name, const frontend::OnnxModel& model) const;
  /// Where a HeldModel may keep the weights. Empty if they must stay in memory.
  std::string folder_for_weights() const;

 private:
  CompileOptions options_for(const frontend::OnnxModel& model) const;

  const Settings& settings_;
  const Log& log_;
  std::optional<driver::ArtifactCache> cache_;
};

}  // namespace ingot::provider
