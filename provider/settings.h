#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "driver/compile.h"
#include "driver/session/artifact_cache.h"
#include "provider/api.h"

namespace ingot::provider {

/// The provider's options, and those of the session that concern it. docs/provider.md describes them.
struct Settings {
  /// Throws an Error for an option that is unknown or has a bad value.
  explicit Settings(const OrtSessionOptions& options);

  CompileOptions compile;
  /// Empty for no cache, and nothing for the usual folder.
  std::optional<std::filesystem::path> cache_directory;
  uint64_t cache_limit_bytes = driver::ArtifactCache::kDefaultLimitBytes;
  bool reports = false;
  bool trusts_context = true;

  /// Whether the session fails unless providers other than the CPU's take every node.
  bool must_take_all = false;
  bool writes_context = false;
  bool embeds_context = false;
  std::filesystem::path context_path;
  std::string context_node_prefix;
};

/// The session's log.
class Log {
 public:
  Log(const OrtLogger& logger, const Settings& settings)
      : logger_(&logger),
        level_of_notes_(settings.reports ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO) {}

  void note(const std::string& message) const { write(level_of_notes_, message); }
  void warn(const std::string& message) const { write(ORT_LOGGING_LEVEL_WARNING, message); }

 private:
  void write(OrtLoggingLevel level, const std::string& message) const;

  Ort::Logger logger_;
  OrtLoggingLevel level_of_notes_;
};

}  // namespace ingot::provider
