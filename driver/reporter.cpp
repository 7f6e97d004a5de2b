#include "driver/reporter.h"

#include <filesystem>

#include "runtime/core/interruption.h"
#include "runtime/io/atomic_file.h"

namespace ingot::driver {

Reporter::Reporter(const CompileOptions& options) : options_(options) {
  std::error_code error;
  if (dumps()) std::filesystem::create_directories(options.dump_directory, error);
  if (error) throw Error("cannot make the folder \"{}\": {}", options.dump_directory, error.message());
}

void Reporter::begin(std::string_view stage, size_t steps) {
  runtime::check_interruption();
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  done_ = 0;
  steps_ = steps;
  if (options_.progress) options_.progress(stage_, done_, steps_);
}

void Reporter::step() {
  runtime::check_interruption();
  const std::scoped_lock lock(mutex_);
  if (options_.progress) options_.progress(stage_, ++done_, steps_);
}

void Reporter::lap(std::string_view step, runtime::Stopwatch& stopwatch) const {
  if (!options_.timing) return;
  const double seconds = stopwatch.seconds();
  const std::scoped_lock lock(mutex_);
  options_.timing(step, seconds);
  stopwatch = {};
}

void Reporter::dump(const std::string& file, const std::function<std::string()>& text) const {
  if (dumps()) runtime::write_file(options_.dump_directory + "/" + file, text());
}

}  // namespace ingot::driver
