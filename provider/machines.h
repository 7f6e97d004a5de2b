#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "provider/call.h"
#include "vm/executable.h"

namespace ingot::provider {

/// Runs an executable, on a machine of its own for each call that is under way. They have no threads: kernels
/// run on the session's pool.
class Machines final : public Runner {
 public:
  explicit Machines(Executable executable, std::function<void()> after_first_run = [] {});
  ~Machines() override;

  /// Makes the first machine now. Throws an Error if this computer cannot run the executable.
  void prepare();
  void run(Call& call) override;

 private:
  struct Machine;

  std::unique_ptr<Machine> take();
  void put_back(std::unique_ptr<Machine> machine);

  Executable executable_;
  std::function<void()> after_first_run_;
  std::once_flag has_run_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Machine>> idle_;
  /// Runs in a row that found a spare machine and did not need it.
  int runs_with_spare_ = 0;
};

}  // namespace ingot::provider
