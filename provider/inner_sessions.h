#pragma once

// Sessions of ONNX Runtime's that the provider makes for itself: to run what it has taken and cannot compile,
// and to learn what options hold that the API cannot read back.

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "frontend/onnx/model.h"
#include "provider/call.h"

namespace ingot::provider {

/// Whether this thread is making such a session. Its options may name the provider, which must take nothing.
bool is_making_inner_session();

/// Runs a model as the user's session would without Ingot.
std::unique_ptr<Runner> make_host_runner(frontend::OnnxModel model, const Ort::SessionOptions& options);

/// The values that `AddInitializer` has given for any of these names. ONNX Runtime puts them in place only
/// after providers have seen the graph. Throws if the options hold external initializers.
std::map<std::string, Tensor> find_given_initializers(const std::set<std::string>& names,
                                                      const Ort::SessionOptions& options);

/// Whether the options hold the contents of external data files, given the path of any file that exists.
bool has_files_in_memory(const std::filesystem::path& file, const Ort::SessionOptions& options);

/// Reads the terminate flag of a run's options. Any thread may.
class TerminateFlag {
 public:
  bool is_set(const OrtRunOptions& options);

 private:
  std::once_flag made_;
  Ort::Session session_{nullptr};
};

}  // namespace ingot::provider
