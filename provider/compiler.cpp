#include "provider/compiler.h"

#include "driver/loaded_model.h"
#include "driver/session/cache_key.h"
#include "runtime/platform/stopwatch.h"

namespace ingot::provider {

Compiler::Compiler(const Settings& settings, const Log& log, bool is_from_memory)
    : settings_(settings), log_(log) {
  std::optional<std::filesystem::path> directory = settings.cache_directory;
  if (!directory && !is_from_memory) directory = driver::ArtifactCache::default_directory();
  if (directory && !directory->empty()) cache_.emplace(*directory, settings.cache_limit_bytes);
}

CompileOptions Compiler::options_for(const frontend::OnnxModel& model) const {
  CompileOptions options = settings_.compile;
  options.warn = std::bind_front(&Log::warn, &log_);
  // The names are the whole model's, and a partition has only some.
  std::erase_if(options.untied, [&](const std::string& name) {
    return std::ranges::none_of(model.graph.inputs, [&](const frontend::OnnxParameter& input) {
      return input.type.shape &&
             std::ranges::count(*input.type.shape, frontend::OnnxType::Dimension(name)) > 0;
    });
  });
  return options;
}

Executable Compiler::provide(const std::string& name, const frontend::OnnxModel& model) const {
  const CompileOptions options = options_for(model);
  const std::string key = cache_ ? driver::cache_key(model, options) : "";
  if (const std::optional<Executable> found = cache_ ? cache_->find(key) : std::nullopt) {
    log_.note(fmt::format("{} was found in the cache", name));
    return *found;
  }
  const runtime::Stopwatch stopwatch;
  const Executable executable = driver::compile_loaded(model, options);
  log_.note(fmt::format("{} was compiled in {:.2f} s", name, stopwatch.seconds()));
  try {
    if (cache_) cache_->store(key, executable);
  } catch (const Error& error) {
    log_.warn(fmt::format("{} is not cached: {}", name, error.what()));
  }
  return executable;
}

std::string Compiler::folder_for_weights() const {
  try {
    return cache_ ? cache_->make_directory().string() : "";
  } catch (const Error&) {
    return "";  // Storing an entry has warned of it, or will.
  }
}

}  // namespace ingot::provider
