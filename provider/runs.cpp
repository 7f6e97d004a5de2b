#include "provider/runs.h"

namespace ingot::provider {

void Runs::start(const OrtRunOptions* options) {
  const std::lock_guard lock(mutex_);
  options_[std::this_thread::get_id()] = options;
}

void Runs::end() {
  const std::lock_guard lock(mutex_);
  options_.erase(std::this_thread::get_id());
}

const OrtRunOptions* Runs::current_options() {
  const std::lock_guard lock(mutex_);
  if (const auto own = options_.find(std::this_thread::get_id()); own != options_.end()) return own->second;
  // In parallel execution, nodes run on other threads than the one that called. Since some run is under way,
  // a lone entry is that run's.
  return options_.size() == 1 ? options_.begin()->second : nullptr;
}

void Runs::call(Runner& runner, const Wiring& wiring, OrtKernelContext* context) {
  const OrtRunOptions* options = current_options();
  const runtime::InterruptionScope scope(
      [this, options] { return options != nullptr && terminate_flag_.is_set(*options); });
  Call call(context, wiring, options);
  runner.run(call);
}

}  // namespace ingot::provider
