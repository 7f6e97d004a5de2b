#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::tune {

/// Gets measuring jobs done. A job and its result are plain bytes that stand alone, so they can go to another
/// process or machine, where `measure` turns one into the other.
class Runner {
 public:
  /// Takes the index of a job and its result. Returns false if the other results are no longer wanted.
  using Receiver = std::function<bool(size_t job, std::string_view result)>;

  virtual ~Runner() = default;

  /// Calls `receive` on this thread for each job as it ends, in any order. An exception ends the tuning.
  virtual void run(const std::vector<std::string>& jobs, const Receiver& receive) = 0;
};

/// Does a job on this machine's CPU or GPU, whichever its code is for, in a worker process that is kept for
/// the next. A crash, a hang or a wrong answer is a result like any other. Callers on several threads take
/// turns. A job holds machine code: do only those that you trust.
std::string measure(std::string_view job);

/// Gives the jobs to `measure`, one by one.
class LocalRunner final : public Runner {
 public:
  void run(const std::vector<std::string>& jobs, const Receiver& receive) override;
};

}  // namespace ingot::tune
