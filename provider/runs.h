#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "provider/call.h"
#include "provider/inner_sessions.h"

namespace ingot::provider {

/// The runs of a session that are under way. ONNX Runtime tells of their options only as they start and end.
class Runs {
 public:
  void start(const OrtRunOptions* options);
  void end(const OrtRunOptions* options);

  /// Runs a partition for one of them, and stops within a kernel and a tenth of a second if it is terminated.
  void call(Runner& runner, const Wiring& wiring, OrtKernelContext* context);

 private:
  struct Run {
    bool operator==(const Run&) const = default;

    std::thread::id thread;
    const OrtRunOptions* options;
  };

  /// Those of the run that the calling thread works for. Null if that cannot be told.
  const OrtRunOptions* current_options();

  std::mutex mutex_;
  std::vector<Run> runs_;
  TerminateFlag terminate_flag_;
};

}  // namespace ingot::provider
