#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "provider/call.h"
#include "provider/inner_sessions.h"

namespace ingot::provider {

/// The runs of a session. ONNX Runtime tells of their options only as they start.
class Runs {
 public:
  void start(const OrtRunOptions* options);
  /// A run that fails may never get here.
  void end();

  /// Runs a partition for one of them, and stops within a kernel and a tenth of a second if it is terminated.
  void call(Runner& runner, const Wiring& wiring, OrtKernelContext* context);

 private:
  /// Those of the run that the calling thread works for. Null if that cannot be told.
  const OrtRunOptions* current_options();

  std::mutex mutex_;
  /// Those of each thread's latest run, which are gone if that has failed.
  std::map<std::thread::id, const OrtRunOptions*> options_;
  TerminateFlag terminate_flag_;
};

}  // namespace ingot::provider
