#include "provider/runs.h"

#include <algorithm>

namespace ingot::provider {

void Runs::start(const OrtRunOptions* options) {
  const std::lock_guard lock(mutex_);
  runs_.push_back({std::this_thread::get_id(), options});
}

void Runs::end(const OrtRunOptions* options) {
  const std::lock_guard lock(mutex_);
  std::erase(runs_, Run{std::this_thread::get_id(), options});
}

const OrtRunOptions* Runs::current_options() {
  const std::lock_guard lock(mutex_);
  const auto own = std::ranges::find(runs_, std::this_thread::get_id(), &Run::thread);
  if (own != runs_.end()) return own->options;
  // In parallel execution, nodes run on other threads than the one that called.
  return runs_.size() == 1 ? runs_.front().options : nullptr;
}

void Runs::call(Runner& runner, const Wiring& wiring, OrtKernelContext* context) {
  const OrtRunOptions* options = current_options();
  const runtime::InterruptionScope scope(
      [this, options] { return options != nullptr && terminate_flag_.is_set(*options); });
  Call call(context, wiring, options);
  runner.run(call);
}

}  // namespace ingot::provider
